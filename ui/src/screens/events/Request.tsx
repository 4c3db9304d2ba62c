import type { ReactNode } from "react";
import type { Event, Schema } from "@/api/types";
import { Excerpt, Marked } from "@/parts/Matches";

type Hit = Schema<"EventHit">;

const PATH = /^(REQUEST_(URI|URI_RAW|FILENAME|BASENAME|LINE)|QUERY_STRING|PATH_INFO)$/;

/** A value with what `hit` matched highlighted. Rules see it transformed, so that may be all of it. */
function Value({ text, hit }: { text: string; hit: Hit | undefined }): ReactNode {
  if (!hit) return text;
  const match = hit.excerpt.slice(hit.span?.start, hit.span?.end);
  const start =
    match && text.length === text.toLowerCase().length ? text.toLowerCase().indexOf(match.toLowerCase()) : -1;
  return start < 0 ? <mark>{text}</mark> : <Marked text={text} start={start} end={start + match.length} />;
}

/** The request's head as it came, and then its fields decoded. */
export function Request({ event: { method, uri, version, headers, matches } }: { event: Event }): ReactNode {
  const hits = matches.filter((match) => !match.scoring).flatMap((match) => match.hits);
  // One that knows its place is the better to show.
  hits.sort((a, b) => Number(!a.span) - Number(!b.span));
  const hitIn = (target: string) => hits.find((hit) => hit.target.toLowerCase() === target.toLowerCase());
  const fields = hits.filter(
    (hit) =>
      !PATH.test(hit.target) && !hit.target.startsWith("REQUEST_HEADERS:") && hitIn(hit.target) === hit,
  );

  const [path = "", query] = uri.split(/\?(.*)/s);
  const argument = (pair: string, index: number) => {
    const [[name = ""] = []] = new URLSearchParams(pair);
    const isHit = ["ARGS", "ARGS_GET", "ARGS_NAMES"].some((variable) => hitIn(`${variable}:${name}`));
    return (
      <span key={index}>
        {index > 0 ? "&" : "?"}
        {isHit ? <mark>{pair}</mark> : pair}
      </span>
    );
  };
  const inUri = hits.find((hit) => PATH.test(hit.target));

  return (
    <pre className="listing">
      <b>{method}</b> {inUri ? <Value text={uri} hit={inUri} /> : [path, query?.split("&").map(argument)]}{" "}
      HTTP/{version}
      {headers.map(({ name, value }, index) => (
        <div key={index}>
          <b>{name}:</b> <Value text={value} hit={hitIn(`REQUEST_HEADERS:${name}`)} />
        </div>
      ))}
      {fields.length > 0 && <br />}
      {fields.map((hit) => (
        <div key={hit.target}>
          <b>{hit.target} =</b> <Excerpt hit={hit} />
        </div>
      ))}
    </pre>
  );
}

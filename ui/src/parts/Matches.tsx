import { Group, Stack, Text } from "@mantine/core";
import type { CSSProperties, ReactNode } from "react";
import type { Schema } from "@/api/types";
import { percent } from "@/format";
import { Tag } from "./Notice";

/** A text with the part from `start` to `end` highlighted. */
export function Marked({ text, start, end }: { text: string; start: number; end: number }): ReactNode {
  return (
    <>
      {text.slice(0, start)}
      <mark>{text.slice(start, end)}</mark>
      {text.slice(end)}
    </>
  );
}

/** Where the engine does not know the place of a match, it is the whole value. */
export function Excerpt({ hit: { excerpt, span } }: { hit: Schema<"EventHit"> }): ReactNode {
  return <Marked text={excerpt} start={span?.start ?? 0} end={span?.end ?? excerpt.length} />;
}

/** A line whose background shows a share. */
export function shareStyle(share: number): CSSProperties {
  return { "--share": `${100 * share}%` } as CSSProperties;
}

/** The rules that matched, each with its share of the score and what it found. */
export function Matches({ matches }: { matches: Schema<"EventMatch">[] }): ReactNode {
  const total = matches.reduce((sum, match) => sum + match.score, 0);
  return (
    <Stack gap="sm">
      {matches.map((match, index) =>
        match.scoring ? (
          <Text key={index} c="dimmed" px={8}>
            {match.rule} {match.message}
          </Text>
        ) : (
          <Stack key={index} gap={6}>
            <div className="bar" style={shareStyle(total && match.score / total)}>
              <Group gap="xs">
                <b>{match.rule ?? "Refused"}</b>
                <span style={{ overflowWrap: "anywhere" }}>{match.message}</span>
                {(match.paranoia ?? 1) > 1 && <Tag tone="info">paranoia {match.paranoia}</Tag>}
              </Group>
              {match.score > 0 && (
                <b className="figure one-line" style={{ flex: "none" }}>
                  +{match.score} · {percent(match.score / total)}
                </b>
              )}
            </div>
            {match.hits.map((hit, index) => (
              <pre key={index} className="listing">
                <b>{hit.target}</b> {hit.excerpt && <Excerpt hit={hit} />}
              </pre>
            ))}
          </Stack>
        ),
      )}
    </Stack>
  );
}

import { Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { count, plural, time } from "@/format";
import { Notice, Tag, type Tone } from "./Notice";

const SHOWN = 5;

function Shift({
  shift,
  fate,
  tone,
}: {
  shift: Schema<"PreviewShift">;
  fate: string;
  tone: Tone;
}): ReactNode {
  return shift.examples.slice(0, SHOWN).map(({ time: when, client, method, uri }, index) => (
    <div key={index} className="one-line">
      <Tag tone={tone}>{fate}</Tag>{" "}
      <span className="mono" title={uri}>
        {time(when)} {client} {method} {uri}
      </span>
    </div>
  ));
}

function Effect({
  effect,
  what,
  verb,
}: {
  effect: Schema<"PreviewEffect">;
  what: string;
  verb: string;
}): ReactNode {
  const { newly_blocked: blocked, newly_passing: passing } = effect;
  return (
    <Stack gap={4}>
      <Text>
        Of {what}: <b>{count(passing.count)}</b> would newly pass, and <b>{count(blocked.count)}</b> would
        newly be {verb}.
      </Text>
      <Shift shift={blocked} fate={verb} tone="bad" />
      <Shift shift={passing} fate="passes" tone="good" />
    </Stack>
  );
}

/** What a change would do to recent traffic, by site. */
export function Effects({ sites }: { sites: Record<string, Schema<"SitePreview">> }): ReactNode {
  if (Object.keys(sites).length === 0) return <Text c="dimmed">No site would get another policy.</Text>;
  return Object.entries(sites).map(([site, { replayed, rescored, only_detects, not_previewed }]) => {
    const verb = only_detects ? "detected" : "blocked";
    return (
      <Stack key={site} gap="xs">
        <Text fw={600}>{site}</Text>
        <Effect
          effect={replayed}
          verb={verb}
          what={`${plural(replayed.requests, "recent request")}, replayed`}
        />
        {rescored.requests > 0 && (
          <Effect
            effect={rescored}
            verb={verb}
            what={`${plural(rescored.requests, "older event")}, scored again from their matches`}
          />
        )}
        {not_previewed.map((gap) => (
          <Notice key={gap} tone="warn">
            Not previewed: {gap}.
          </Notice>
        ))}
      </Stack>
    );
  });
}

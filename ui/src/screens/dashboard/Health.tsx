import { Group, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { count, time } from "@/format";
import { Notice, Tag } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import { eventsLink, type Filters } from "@/parts/scope";
import { To } from "@/parts/To";

const MOST_ORIGINS = 6;

export function Alarms({ alarms }: { alarms: Schema<"Alarm">[] }): ReactNode {
  return alarms.map(({ subject, message, since }) => (
    <Notice key={subject} tone="warn">
      <b>{subject}</b>, since {time(since)}: {message}
    </Notice>
  ));
}

/** Those that are down come first. */
export function Origins({
  origins,
  filters,
}: {
  origins: Schema<"OriginHealth">[];
  filters: Filters;
}): ReactNode {
  const shown = [...origins].sort((a, b) => Number(a.up) - Number(b.up)).slice(0, MOST_ORIGINS);
  const up = origins.filter((origin) => origin.up).length;
  return (
    <Panel title="Origins" about={origins.length > 0 && `${up} of ${origins.length} answer.`}>
      {origins.length === 0 && <Text c="dimmed">No request has been passed on yet.</Text>}
      {shown.map(({ site, address, up, requests, failures }) => (
        <Group key={`${site} ${address}`} justify="space-between" wrap="nowrap">
          <div className="one-line">
            <Text truncate>
              <To to={eventsLink({ ...filters, site })}>{site}</To>
            </Text>
            <Text c="dimmed" size="xs" truncate>
              {address}: {count(failures)} of {count(requests)} failed
            </Text>
          </div>
          <Tag tone={up ? "good" : "bad"}>{up ? "up" : "down"}</Tag>
        </Group>
      ))}
    </Panel>
  );
}

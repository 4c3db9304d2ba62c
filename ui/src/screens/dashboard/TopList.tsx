import { Stack, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router-dom";
import { answer, client } from "@/api/client";
import { LIVE } from "@/api/status";
import type { Schema } from "@/api/types";
import { count } from "@/format";
import { className } from "@/parts/choices";
import { Loaded } from "@/parts/Loaded";
import { shareStyle } from "@/parts/Matches";
import { Panel } from "@/parts/Page";
import { eventsLink, type Filters, resolved } from "@/parts/scope";

type Field = "class" | "rule" | "client" | "path" | "country";

const regions = new Intl.DisplayNames("en", { type: "region" });

function describe(field: Field, { value, label }: Schema<"TopEntry">): string {
  if (field === "class") return className(value);
  if (field === "country") return regions.of(value) ?? value;
  return label ? `${value} · ${label}` : value;
}

export function TopList({
  title,
  field,
  filters,
}: {
  title: string;
  field: Field;
  filters: Filters;
}): ReactNode {
  const top = useQuery({
    queryKey: ["top", field, filters],
    queryFn: () =>
      answer(
        client.GET("/api/v1/events/top/{field}", {
          params: { path: { field }, query: { ...resolved(filters), limit: 6 } },
        }),
      ),
    refetchInterval: 2 * LIVE,
    placeholderData: keepPreviousData,
  });
  const empty =
    field === "country"
      ? "None is known. A database of countries can be uploaded under Rule sets."
      : "No events in this time.";
  return (
    <Panel title={title}>
      <Loaded query={top}>
        {({ entries }) => (
          <Stack gap={4}>
            {entries.length === 0 && <Text c="dimmed">{empty}</Text>}
            {entries.map((entry) => (
              <Link
                key={entry.value}
                className="bar plain-link"
                to={eventsLink({ ...filters, [field]: entry.value })}
                style={shareStyle(entry.events / (entries[0]?.events ?? 1))}
              >
                <span className="one-line" title={describe(field, entry)}>
                  {describe(field, entry)}
                </span>
                <b className="figure">{count(entry.events)}</b>
              </Link>
            ))}
          </Stack>
        )}
      </Loaded>
    </Panel>
  );
}

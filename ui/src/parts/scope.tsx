import { NativeSelect } from "@mantine/core";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router-dom";
import { now, useStatus } from "@/api/status";
import type { EventFilter } from "@/api/types";

const MINUTES: Record<string, number> = { "5m": 5, "1h": 60, "24h": 1440, "7d": 10080, "30d": 43200 };
const RANGES = [
  { value: "5m", label: "Last 5 minutes" },
  { value: "1h", label: "Last hour" },
  { value: "24h", label: "Last 24 hours" },
  { value: "7d", label: "Last 7 days" },
  { value: "30d", label: "Last 30 days" },
];

/** The API's filters, and `range` for a time up to now. */
export type Filters = Partial<Record<keyof EventFilter | "range", string>>;

export const FILTER_NAMES = [
  "range",
  "site",
  "action",
  "since",
  "until",
  "cause",
  "client",
  "country",
  "rule",
  "class",
  "method",
  "host",
  "status",
  "path",
  "target",
  "min_attack_score",
  "max_attack_score",
  "lifted",
  "id",
] as const satisfies (keyof Filters)[];

export function queryString(values: Record<string, string | number | boolean | undefined>): string {
  return new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])),
  ).toString();
}

/** The filters in the page's URL, and a way to change some. An empty value removes one. */
export function useFilters(defaults: Filters = {}): [Filters, (change: Filters) => void] {
  const [params, setParams] = useSearchParams();
  const given = FILTER_NAMES.flatMap((name) => (params.get(name) ? [[name, params.get(name)]] : []));
  const known = given.filter(([name, value]) => name !== "range" || Object.hasOwn(MINUTES, value ?? ""));
  const filters: Filters = { ...defaults, ...Object.fromEntries(known) };
  return [filters, (change) => setParams(queryString({ ...filters, ...change }))];
}

/** As the API takes them at this moment. It checks the values. */
export function resolved({ range = "", ...filters }: Filters): EventFilter {
  const minutes = MINUTES[range];
  const since = minutes ? new Date(now() - minutes * 60_000).toISOString() : undefined;
  return { since, ...filters } as EventFilter;
}

export function eventsLink(filters: Filters, id = ""): string {
  return `/events${id && `/${id}`}?${queryString(filters)}`;
}

interface Props {
  filters: Filters;
  change: (filters: Filters) => void;
  allowsAnyTime?: boolean;
}

export function TimeRange({ filters, change, allowsAnyTime }: Props): ReactNode {
  return (
    <NativeSelect
      aria-label="Time"
      data={allowsAnyTime ? [{ value: "", label: "Any time" }, ...RANGES] : RANGES}
      value={filters.range ?? ""}
      onChange={(event) => change({ range: event.target.value, since: "", until: "" })}
    />
  );
}

/** Chooses a site and a span of time. */
export function Scope({ filters, change, allowsAnyTime }: Props): ReactNode {
  const names = new Set([
    ...Object.keys(useStatus().data?.sites ?? {}),
    ...(filters.site ? [filters.site] : []),
  ]);
  return (
    <>
      <NativeSelect
        aria-label="Site"
        data={[{ value: "", label: "All sites" }, ...names]}
        value={filters.site ?? ""}
        onChange={(event) => change({ site: event.target.value })}
      />
      <TimeRange filters={filters} change={change} allowsAnyTime={allowsAnyTime} />
    </>
  );
}

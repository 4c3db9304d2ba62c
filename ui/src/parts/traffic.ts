import { keepPreviousData, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { answer, client } from "@/api/client";
import { LIVE } from "@/api/status";
import type { Schema } from "@/api/types";
import { type Filters, resolved, useFilters } from "./scope";

interface Traffic {
  /** Only the span of time and the site, for counters know no other. */
  filters: Filters;
  change: (filters: Filters) => void;
  traffic: UseQueryResult<Schema<"TrafficSeries">>;
}

/** The live traffic of the page's scope. `range` counts unless the URL has one. */
export function useTraffic(range: string): Traffic {
  const [all, change] = useFilters({ range });
  const filters = { range: all.range, ...(all.site && { site: all.site }) };
  const traffic = useQuery({
    queryKey: ["traffic", filters],
    queryFn: () => answer(client.GET("/api/v1/traffic", { params: { query: resolved(filters) } })),
    refetchInterval: LIVE,
    placeholderData: keepPreviousData,
  });
  return { filters, change, traffic };
}

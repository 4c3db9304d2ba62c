import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { answer, client } from "./client";
import type { Schema } from "./types";

/** How often what is live is read again, in milliseconds. */
export const LIVE = 5000;

let skew = 0;

/** By the appliance's clock, in milliseconds. The browser's may be off. */
export const now = (): number => Date.now() + skew;

export function useStatus(): UseQueryResult<Schema<"Status">> {
  return useQuery({
    queryKey: ["status"],
    refetchInterval: LIVE,
    staleTime: 1000,
    async queryFn() {
      const status = await answer(client.GET("/api/v1/status"));
      skew = Date.parse(status.time) - Date.now();
      return status;
    },
  });
}

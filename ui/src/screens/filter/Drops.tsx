import { BarChart } from "@mantine/charts";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { answer, client } from "@/api/client";
import { LIVE } from "@/api/status";
import type { Schema } from "@/api/types";
import { compact, count, stepLabel } from "@/format";
import { Loaded } from "@/parts/Loaded";
import { Panel } from "@/parts/Page";
import { resolved, TimeRange, useFilters } from "@/parts/scope";

const REASONS = [
  { name: "banned", label: "Banned", color: "red.6" },
  { name: "denied", label: "Denied", color: "orange.6" },
  { name: "country", label: "Country", color: "yellow.6" },
  { name: "syn_rate", label: "SYN rate", color: "grape.5" },
  { name: "packet_rate", label: "Packet rate", color: "indigo.4" },
  { name: "malformed", label: "Malformed", color: "gray.6" },
];

const sum = (counts: Record<string, number>): string =>
  count(Object.values(counts).reduce((a, b) => a + b, 0));

function bad({ dropped, detected }: Schema<"Packets">): Record<string, number> {
  return Object.fromEntries(REASONS.map(({ name }) => [name, (dropped[name] ?? 0) + (detected[name] ?? 0)]));
}

export function Drops(): ReactNode {
  const [{ range }, change] = useFilters({ range: "1h" });
  const packets = useQuery({
    queryKey: ["packets", range],
    queryFn: () => answer(client.GET("/api/v1/filter/packets", { params: { query: resolved({ range }) } })),
    refetchInterval: LIVE,
    placeholderData: keepPreviousData,
  });
  const total = packets.data?.total;
  return (
    <Panel
      title="Dropped packets"
      about={
        total &&
        `${sum(total.dropped)} dropped, ${sum(total.detected)} only detected, ${sum(total.passed)} passed.`
      }
      action={<TimeRange filters={{ range }} change={change} />}
    >
      <Loaded query={packets}>
        {({ points, step }) => (
          <BarChart
            data={points.map((it) => ({ label: stepLabel(it.time, step), ...bad(it.packets) }))}
            dataKey="label"
            type="stacked"
            h={200}
            withLegend
            tickLine="none"
            xAxisProps={{ minTickGap: 48 }}
            valueFormatter={compact}
            barChartProps={{ barCategoryGap: "15%", title: "Dropped packets over time" }}
            series={REASONS}
          />
        )}
      </Loaded>
    </Panel>
  );
}

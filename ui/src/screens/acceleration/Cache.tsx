import { AreaChart, BarChart } from "@mantine/charts";
import { SimpleGrid, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { clock, micros, percent } from "@/format";
import { Panel } from "@/parts/Page";

export function Cache({
  history,
  seconds,
}: {
  history: Schema<"WindowSummary">[];
  seconds: number;
}): ReactNode {
  const data = history.map((window) => ({ ...window, label: clock(window.time) }));
  const common = {
    data,
    dataKey: "label",
    h: 160,
    tickLine: "none",
    xAxisProps: { minTickGap: 48 },
  } as const;
  const waiting = history.length === 0 && <Text c="dimmed">The first window is still open.</Text>;
  return (
    <SimpleGrid cols={2}>
      <Panel
        title="Cache hit rate"
        about={`The share of values that needed no matching, in each window of ${seconds} s.`}
      >
        {waiting || (
          <AreaChart
            {...common}
            withDots={false}
            valueFormatter={percent}
            yAxisProps={{ domain: [0, 1] }}
            areaChartProps={{ title: "Hit rate by window" }}
            series={[{ name: "hit_rate", label: "Hit rate", color: "indigo.5" }]}
          />
        )}
      </Panel>
      <Panel title="Time saved" about="An estimate of the matching that those hits spared, in each window.">
        {waiting || (
          <BarChart
            {...common}
            valueFormatter={(ms) => micros(1000 * ms)}
            barChartProps={{ title: "Time saved by window" }}
            series={[{ name: "saved_ms", label: "Saved", color: "teal.6" }]}
          />
        )}
      </Panel>
    </SimpleGrid>
  );
}

import { AreaChart, BarChart } from "@mantine/charts";
import { Grid } from "@mantine/core";
import type { ReactNode } from "react";
import { useNavigate } from "react-router-dom";
import type { Schema } from "@/api/types";
import { compact, micros, stepLabel } from "@/format";
import { Panel } from "@/parts/Page";
import { eventsLink } from "@/parts/scope";

export function Charts({
  series: { points, step },
  site,
}: {
  series: Schema<"TrafficSeries">;
  site?: string;
}): ReactNode {
  const navigate = useNavigate();

  const data = points.map((point) => ({
    ...point,
    label: stepLabel(point.time, step),
    passed: Math.max(0, point.requests - point.blocked - point.detected),
  }));

  function showEvents({ activeTooltipIndex }: { activeTooltipIndex?: unknown }): void {
    const since = activeTooltipIndex == null ? undefined : points[Number(activeTooltipIndex)]?.time;
    if (since)
      navigate(eventsLink({ site, since, until: new Date(Date.parse(since) + 1000 * step).toISOString() }));
  }
  const common = {
    data,
    dataKey: "label",
    h: 200,
    withLegend: true,
    tickLine: "none",
    xAxisProps: { minTickGap: 48 },
  } as const;

  return (
    <Grid className="even-rows">
      <Grid.Col span={8}>
        <Panel
          title="Requests"
          about={`In steps of ${step < 60 ? `${step} s` : `${step / 60} min`}. Click one for its events.`}
        >
          <BarChart
            {...common}
            type="stacked"
            valueFormatter={compact}
            barChartProps={{ onClick: showEvents, barCategoryGap: "15%", title: "Requests over time" }}
            series={[
              { name: "blocked", label: "Blocked", color: "red.6" },
              { name: "detected", label: "Detected", color: "yellow.6" },
              { name: "passed", label: "Passed", color: "indigo.4" },
            ]}
          />
        </Panel>
      </Grid.Col>
      <Grid.Col span={4}>
        <Panel title="Added latency" about="The time that inspection takes.">
          <AreaChart
            {...common}
            withDots={false}
            curveType="monotone"
            valueFormatter={micros}
            areaChartProps={{ onClick: showEvents, title: "Added latency over time" }}
            series={[
              { name: "median_micros", label: "Median", color: "indigo.5" },
              { name: "p99_micros", label: "99%", color: "cyan.6" },
            ]}
          />
        </Panel>
      </Grid.Col>
    </Grid>
  );
}

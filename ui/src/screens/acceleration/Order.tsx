import { LineChart } from "@mantine/charts";
import { SimpleGrid, Stack, Text } from "@mantine/core";
import { type ReactNode, useMemo } from "react";
import { api } from "@/api/client";
import { useStatus } from "@/api/status";
import type { Schema } from "@/api/types";
import { micros, percent, plural } from "@/format";
import { shareStyle } from "@/parts/Matches";
import { Panel } from "@/parts/Page";

type Unit = Schema<"UnitReport">;

const SHOWN = 8;
const nanos = (value: number): string => micros(value / 1000);

interface UnitsProps {
  units: Unit[];
  describe: (unit: Unit) => string;
  share: (unit: Unit) => number;
  figure: (unit: Unit) => string;
}

function Units({ units, describe, share, figure }: UnitsProps): ReactNode {
  return (
    <Stack gap={4}>
      {units.slice(0, SHOWN).map((unit) => (
        <div key={unit.unit} className="bar" style={shareStyle(share(unit))}>
          <span className="one-line" title={describe(unit)}>
            {describe(unit)}
          </span>
          <b className="figure" style={{ flex: "none" }}>
            {figure(unit)}
          </b>
        </div>
      ))}
    </Stack>
  );
}

function Phase({
  phase,
  describe,
}: {
  phase: Schema<"PhaseReport">;
  describe: UnitsProps["describe"];
}): ReactNode {
  const { units, costs, convergence, generations } = phase;
  const stops = (unit: Unit) => unit.blocked / (phase.blocked || 1);
  const byStops = { describe, share: stops, figure: (unit: Unit) => percent(stops(unit)) };
  const costliest = [...units].sort((a, b) => b.cost_ns - a.cost_ns);
  const curve = [
    ...convergence,
    ...convergence.slice(-1).map((best) => ({ ...best, generation: generations })),
  ];
  const about = (cost: Schema<"OrderCost">) =>
    `${nanos(cost.simulated_ns)} of matching for a request. Each line has its share of the blocks.`;
  return (
    <SimpleGrid cols={2}>
      <Panel title={`Learned order, phase ${phase.phase}`} about={about(costs.current)}>
        <Units units={units} {...byStops} />
      </Panel>
      <Panel title={`File order, phase ${phase.phase}`} about={about(costs.file)}>
        <Units units={[...units].sort((a, b) => a.unit - b.unit)} {...byStops} />
      </Panel>
      <Panel
        title={`Convergence, phase ${phase.phase}`}
        about={`The best order's cost for a blocked request, over ${plural(generations, "generation")} of the genetic algorithm.${convergence.length === 1 ? " None beat the order that it began with." : ""}`}
      >
        {curve.length > 0 ? (
          <LineChart
            h={250}
            data={curve}
            dataKey="generation"
            curveType="stepAfter"
            tickLine="none"
            valueFormatter={nanos}
            xAxisProps={{ type: "number", allowDecimals: false }}
            lineChartProps={{ title: "The best cost by generation" }}
            series={[{ name: "cost_ns", label: "Cost", color: "indigo.5" }]}
          />
        ) : (
          <Text c="dimmed">Too few requests were blocked for a search.</Text>
        )}
      </Panel>
      <Panel
        title={`Costliest rules, phase ${phase.phase}`}
        about="Rules that are matched together share a line."
      >
        <Units
          units={costliest}
          describe={describe}
          share={(unit) => unit.cost_ns / (costliest[0]?.cost_ns || 1)}
          figure={(unit) => nanos(unit.cost_ns)}
        />
      </Panel>
    </SimpleGrid>
  );
}

interface Props {
  site: string;
  report: Schema<"OrderReport"> | null | undefined;
  /** The ids of each unit's rules. */
  rulesOf: number[][];
}

export function Order({ site, report, rulesOf }: Props): ReactNode {
  const name = useStatus().data?.sites[site]?.policy ?? "";
  const { data } = api.useQuery(
    "get",
    "/api/v1/policies/{name}/rules",
    { params: { path: { name } } },
    { enabled: Boolean(name) },
  );
  const messages = useMemo(() => new Map(data?.rules.map((rule) => [rule.id, rule.message])), [data]);
  function describe({ unit }: Unit): string {
    const rules = rulesOf[unit] ?? [];
    const named = rules.find((rule) => messages.get(rule)) ?? rules[0] ?? 0;
    const others = rules.length > 1 ? ` +${rules.length - 1}` : "";
    return `${named}${others} · ${messages.get(named) ?? "Steers other rules"}`;
  }
  const phases = report?.phases.filter((phase) => phase.units.length > 0) ?? [];
  if (phases.length > 0)
    return phases.map((phase) => <Phase key={phase.phase} phase={phase} describe={describe} />);
  return (
    <Panel title="Learned order">
      <Text c="dimmed">
        There is none yet. It takes the core engine, rules that can stop early, and a window with traffic.
      </Text>
    </Panel>
  );
}

import { Progress } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { count } from "@/format";
import { type Column, DataTable } from "@/parts/DataTable";
import { Panel } from "@/parts/Page";
import { eventsLink, type Filters } from "@/parts/scope";
import { To } from "@/parts/To";

interface Band {
  lowest: number;
  highest: number;
  requests: number;
  shadow: number;
}

export function Distribution({
  total,
  filters,
}: {
  total: Schema<"TrafficPoint">;
  filters: Filters;
}): ReactNode {
  const bands = total.attack_scores.map((requests, index) => ({
    lowest: 10 * index + 1,
    highest: Math.min(10 * index + 10, 99),
    requests,
    shadow: total.shadow_scores[index] ?? 0,
  }));
  const longest = Math.log1p(Math.max(...total.attack_scores));
  const link = ({ lowest, highest }: Band) =>
    eventsLink({ ...filters, min_attack_score: String(lowest), max_attack_score: String(highest) });
  const columns: Column<Band>[] = [
    {
      title: "Score",
      width: 90,
      cell: (band) => <To to={link(band)}>{`${band.lowest} to ${band.highest}`}</To>,
    },
    {
      cell: ({ requests }) => (
        <Progress
          aria-hidden
          style={{ pointerEvents: "none" }}
          size="lg"
          value={(100 * Math.log1p(requests)) / longest}
        />
      ),
    },
    { title: "Requests", width: 110, isNumber: true, cell: (band) => count(band.requests) },
  ];
  if (total.shadow_scores.some(Boolean))
    columns.push({ title: "In shadow", width: 110, isNumber: true, cell: (band) => count(band.shadow) });
  return (
    <Panel
      title="Distribution"
      about="The bars are logarithmic. A row leads to those of its requests that made an event."
    >
      <DataTable label="Requests by score" rows={bands} columns={columns} id={link} isLinked />
    </Panel>
  );
}

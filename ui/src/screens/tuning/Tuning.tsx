import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { answer, client } from "@/api/client";
import type { Schema } from "@/api/types";
import { count } from "@/format";
import { type Column, DataTable, TwoLines } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Notice } from "@/parts/Notice";
import { Empty, Page } from "@/parts/Page";
import { eventsLink, resolved, Scope, useFilters } from "@/parts/scope";
import { To } from "@/parts/To";

type Group = Schema<"FalsePositive">;

function figure(title: string, key: "clean_clients" | "clients" | "events"): Column<Group> {
  return {
    title,
    width: title.length * 7 + 42,
    isNumber: true,
    order: (group) => group[key],
    cell: (group) => count(group[key]),
  };
}

export default function Tuning(): ReactNode {
  const [filters, change] = useFilters({ range: "7d" });
  const suspects = useQuery({
    queryKey: ["false-positives", filters],
    queryFn: () =>
      answer(
        client.GET("/api/v1/events/false-positives", {
          params: { query: { ...resolved(filters), limit: 200 } },
        }),
      ),
  });
  const link = ({ site, rule, path, target, example }: Group) =>
    eventsLink({ ...filters, site, rule: String(rule), path, target }, example);
  const columns: Column<Group>[] = [
    {
      title: "Rule",
      order: (group) => group.rule,
      cell: (group) => (
        <TwoLines detail={group.message}>
          <To to={link(group)}>{group.rule}</To>
        </TwoLines>
      ),
    },
    { title: "Site", width: 90, order: (group) => group.site, cell: (group) => group.site },
    {
      title: "Path and target",
      order: (group) => group.path,
      cell: (group) => <TwoLines detail={group.target}>{group.path}</TwoLines>,
    },
    figure("Clean clients", "clean_clients"),
    figure("Events", "events"),
    {
      title: "Score",
      width: 76,
      isNumber: true,
      order: (group) => group.attack_score ?? 0,
      cell: (group) => group.attack_score,
    },
  ];
  return (
    <Page
      title="Tuning"
      about="Likely false positives. A clean client trips only this rule in this field, and a high attack score means clean."
      action={<Scope filters={filters} change={change} />}
    >
      <Loaded query={suspects}>
        {({ groups, partial }) => (
          <>
            {partial && (
              <Notice tone="info">There are so many events that only the latest were examined.</Notice>
            )}
            {groups.length > 0 ? (
              <DataTable
                label="Likely false positives"
                rows={groups}
                columns={columns}
                id={link}
                isLinked
                pageSize={20}
              />
            ) : (
              <Empty title="Nothing looks like a false positive">
                Run a new policy in detect mode for some days, and come back before you let it block.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

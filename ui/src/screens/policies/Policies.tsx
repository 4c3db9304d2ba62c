import { Button } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router-dom";
import { POLICY } from "@/api/generated/defaults";
import type { Config, Policy } from "@/api/types";
import { useDraft, without } from "@/draft/draft";
import { list } from "@/format";
import { RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { State } from "@/parts/Notice";
import { Empty, Page } from "@/parts/Page";
import { To } from "@/parts/To";
import { useMayEdit } from "@/session/identity";

type Row = Policy & { name: string; sites: string[] };

function rowsOf({ policies = {}, sites = {} }: Config): Row[] {
  const users = (name: string) => Object.keys(sites).filter((site) => sites[site]?.policy === name);
  return Object.entries(policies).map(([name, policy]) => ({
    ...POLICY,
    ...policy,
    name,
    sites: users(name),
  }));
}

export default function Policies(): ReactNode {
  const [{ config, edit }, mayEdit] = [useDraft(), useMayEdit()];
  const remove = (name: string) => edit((config) => (config.policies = without(config.policies, name)));
  const columns: Column<Row>[] = [
    {
      title: "Name",
      order: (policy) => policy.name,
      cell: ({ name }) => <To to={`/policies/${name}`}>{name}</To>,
    },
    {
      title: "Mode",
      width: 90,
      order: (policy) => policy.mode,
      cell: (policy) => <State of={policy.mode} />,
    },
    {
      title: "Rules",
      cell: (policy) => policy.rule_file ?? `${policy.rule_set}, paranoia ${policy.blocking_paranoia}`,
    },
    { title: "Pruning", width: 90, cell: (policy) => policy.pruning },
    { title: "Exclusions", width: 100, cell: (policy) => policy.exclusions.length },
    { title: "Sites", cell: (policy) => list(policy.sites) },
    {
      width: 50,
      cell: ({ name, sites }) =>
        mayEdit &&
        sites.length === 0 && <RemoveButton what={`the policy ${name}`} action={() => remove(name)} />,
    },
  ];
  return (
    <Page
      title="Policies"
      about="How traffic is inspected. Sites can share one."
      action={
        mayEdit && (
          <Button component={Link} to="/new-policy">
            Add a policy
          </Button>
        )
      }
    >
      <Loaded query={config}>
        {(config) =>
          rowsOf(config).length > 0 ? (
            <DataTable
              label="Policies"
              rows={rowsOf(config)}
              columns={columns}
              id={(policy) => policy.name}
              isLinked
              pageSize={25}
            />
          ) : (
            <Empty title="There is no policy yet">
              Add one, or add a site, which brings one with the defaults.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

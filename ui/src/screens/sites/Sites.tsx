import { Button } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router-dom";
import type { Schema } from "@/api/types";
import { useDraft, without } from "@/draft/draft";
import { list } from "@/format";
import { RemoveButton } from "@/parts/confirm";
import { type Column, DataTable, TwoLines } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { State } from "@/parts/Notice";
import { Empty, Page } from "@/parts/Page";
import { To } from "@/parts/To";
import { useMayEdit } from "@/session/identity";

type Row = Schema<"Site"> & { name: string };

export default function Sites(): ReactNode {
  const [{ config, edit }, mayEdit] = [useDraft(), useMayEdit()];
  const remove = (name: string) => edit((config) => (config.sites = without(config.sites, name)));
  const columns: Column<Row>[] = [
    {
      title: "Name",
      order: (site) => site.name,
      cell: ({ name, hosts }) => (
        <TwoLines detail={list(hosts, "any host name")}>
          <To to={`/sites/${name}`}>{name}</To>
        </TwoLines>
      ),
    },
    {
      title: "Listens on",
      cell: (site) => list(site.listeners.map(({ address, tls }) => address + (tls ? " (TLS)" : ""))),
    },
    { title: "Origins", cell: (site) => list(site.origins.map((origin) => origin.url)) },
    { title: "Policy", width: 110, order: (site) => site.policy, cell: (site) => site.policy },
    {
      title: "Mode",
      width: 80,
      cell: (site) => <State of={config.data?.policies?.[site.policy]?.mode ?? "block"} />,
    },
    {
      width: 50,
      cell: ({ name }) =>
        mayEdit && (
          <RemoveButton
            what={`the site ${name}`}
            detail="It is served until you apply the change."
            action={() => remove(name)}
          />
        ),
    },
  ];
  const add = mayEdit && (
    <Button component={Link} to="/new-site">
      Add a site
    </Button>
  );
  return (
    <Page title="Sites" about="The applications behind Weir." action={add}>
      <Loaded query={config}>
        {({ sites = {} }) => {
          const rows = Object.entries(sites).map(([name, site]) => ({ ...site, name }));
          if (rows.length === 0)
            return <Empty title="There is no site yet">Add one, and point its name at this machine.</Empty>;
          return (
            <DataTable
              label="Sites"
              rows={rows}
              columns={columns}
              id={(site) => site.name}
              isLinked
              pageSize={25}
            />
          );
        }}
      </Loaded>
    </Page>
  );
}

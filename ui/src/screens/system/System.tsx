import { Button, SimpleGrid, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router-dom";
import { useAction } from "@/api/action";
import { api, client } from "@/api/client";
import { save } from "@/api/download";
import { LIVE } from "@/api/status";
import type { Schema } from "@/api/types";
import { bytes, list, percent, time } from "@/format";
import { confirm } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Failure, Notice, Tag } from "@/parts/Notice";
import { Page, Panel, Stat } from "@/parts/Page";
import { useIdentity } from "@/session/identity";
import { Hardware } from "./Hardware";
import { Updates } from "./Updates";

const LINKS: Column<Schema<"Link">>[] = [
  { title: "Name", width: 140, cell: (it) => it.name },
  {
    title: "Link",
    width: 90,
    cell: (it) => <Tag tone={it.is_up ? "good" : "quiet"}>{it.is_up ? "up" : "down"}</Tag>,
  },
  { title: "MAC address", width: 170, cell: (it) => it.mac },
  { title: "Addresses", cell: (it) => list(it.addresses) },
];

function Used({ title, of: { used, total } }: { title: string; of: Schema<"Usage"> }): ReactNode {
  return (
    <Stat title={title} about={`${bytes(used)} of ${bytes(total)}`}>
      {percent(total ? used / total : null)}
    </Stat>
  );
}

function Actions(): ReactNode {
  const bundle = useAction(async () =>
    save(await client.POST("/api/v1/system/support-bundle", { parseAs: "blob" })),
  );
  const stop = (verb: string, route: "reboot" | "power-off", detail: string) => (
    <Button
      variant="default"
      onClick={() =>
        confirm({
          question: `${verb} the appliance?`,
          verb,
          detail,
          action: () => client.POST(`/api/v1/system/${route}`),
          done: "It is shutting down.",
        })
      }
    >
      {verb}
    </Button>
  );
  return (
    <>
      <Button component={Link} to="/system/settings">
        Network and access
      </Button>
      <Button variant="default" loading={bundle.isPending} onClick={() => bundle.mutate()}>
        Support bundle
      </Button>
      {stop("Reboot", "reboot", "Its sites are down until it is back.")}
      {stop("Power off", "power-off", "Its sites are down until someone turns it on.")}
      <Failure error={bundle.error} />
    </>
  );
}

export default function System(): ReactNode {
  const query = api.useQuery("get", "/api/v1/system", {}, { refetchInterval: LIVE });
  const isAdmin = useIdentity().role === "admin";
  const about = query.data && `${query.data.hostname}, up since ${time(query.data.booted)}.`;
  return (
    <Page title="Appliance" about={about} action={isAdmin && <Actions />}>
      <Loaded query={query}>
        {(status) => (
          <>
            {Object.entries(status.problems).map(([subject, problem]) => (
              <Notice key={subject} tone="warn">
                <Text span tt="capitalize" fw={600}>
                  {subject}:
                </Text>{" "}
                {problem}.
              </Notice>
            ))}
            <SimpleGrid cols={4}>
              <Stat
                title="Load"
                about={status.has_time ? "The clock is set by NTP" : "No time server has answered"}
              >
                {status.load.toFixed(2)}
              </Stat>
              <Used title="Memory" of={status.memory} />
              <Used title="Huge pages" of={status.huge_pages} />
              <Used title="Disk" of={status.disk} />
            </SimpleGrid>
            <Panel title="Interfaces">
              <DataTable label="Interfaces" rows={status.links} columns={LINKS} id={(it) => it.name} />
            </Panel>
            <Hardware status={status} />
            <Updates status={status} mayUpdate={isAdmin} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

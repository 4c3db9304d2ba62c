import { Button, Group, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router-dom";
import { api } from "@/api/client";
import { LIVE } from "@/api/status";
import type { Schema } from "@/api/types";
import { Loaded } from "@/parts/Loaded";
import { Notice, Tag } from "@/parts/Notice";
import { Page } from "@/parts/Page";
import { AddressLists } from "./AddressLists";
import { Bans } from "./Bans";
import { Drops } from "./Drops";

const BACKENDS: Record<Schema<"FilterBackend">, string> = {
  xdp_native: "XDP",
  xdp_generic: "generic XDP, the slower fall-back",
  dpdk_virtio_user: "DPDK, with virtio-user",
  dpdk_tap: "DPDK, with tap",
};

function Interfaces({
  status: { interfaces, problem, mode },
}: {
  status: Schema<"FilterStatus">;
}): ReactNode {
  const all = Object.entries(interfaces);
  return (
    <>
      {mode === "detect" && (
        <Notice tone="warn">
          The filter only detects. Packets are counted and bans are listed, but no one is kept out.
        </Notice>
      )}
      {all.length === 0 ? (
        <Notice tone={problem ? "bad" : "info"}>
          No interface is filtered: {problem ?? "Weir was started without an outside interface"}. nginx
          refuses banned clients instead.
        </Notice>
      ) : (
        <>
          <Group gap="lg">
            {all.map(([name, it]) => (
              <Text key={name}>
                <b>{name}</b>{" "}
                <Tag tone={!it.backend ? "bad" : it.backend === "xdp_generic" ? "warn" : "good"}>
                  {it.backend ? BACKENDS[it.backend] : "not filtered"}
                </Tag>{" "}
                {it.problem}
              </Text>
            ))}
          </Group>
          <Drops />
        </>
      )}
    </>
  );
}

export default function Filter(): ReactNode {
  const status = api.useQuery("get", "/api/v1/filter", {}, { refetchInterval: LIVE });
  const settings = (
    <Button component={Link} to="/filter/settings" variant="default">
      Filter settings
    </Button>
  );
  return (
    <Page title="Filter and bans" about="What is dropped before it reaches nginx." action={settings}>
      <Loaded query={status}>{(found) => <Interfaces status={found} />}</Loaded>
      <Bans />
      <AddressLists />
    </Page>
  );
}

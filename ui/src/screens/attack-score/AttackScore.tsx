import { Button, SimpleGrid } from "@mantine/core";
import { Download } from "lucide-react";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { count, percent } from "@/format";
import { Loaded } from "@/parts/Loaded";
import { Empty, Page, Stat } from "@/parts/Page";
import { eventsLink, type Filters, Scope } from "@/parts/scope";
import { useTraffic } from "@/parts/traffic";
import { Distribution } from "./Distribution";
import { Models } from "./Models";

function Figures({ total, filters }: { total: Schema<"TrafficPoint">; filters: Filters }): ReactNode {
  const scored = total.attack_scores.reduce((sum, requests) => sum + requests, 0);
  if (scored === 0)
    return (
      <Empty title="No request was scored in this time">
        A policy scores its requests unless that is turned off, or its engine is not the core.
      </Empty>
    );
  return (
    <>
      <SimpleGrid cols={4}>
        <Stat title="Scored" about="requests">
          {count(scored)}
        </Stat>
        <Stat
          title="Flagged"
          about={`${percent(total.flagged / scored)}; see those the rules passed`}
          to={eventsLink({ ...filters, rule: "200190" })}
        >
          {count(total.flagged)}
        </Stat>
        <Stat title="Lifted" about="blocks by the CRS" to={eventsLink({ ...filters, lifted: "true" })}>
          {count(total.lifted)}
        </Stat>
        <Stat title="Disagreements" about="with the shadow model">
          {total.shadow_scores.some(Boolean) ? count(total.shadow_disagreements) : "–"}
        </Stat>
      </SimpleGrid>
      <Distribution total={total} filters={filters} />
    </>
  );
}

export default function AttackScore(): ReactNode {
  const { filters, change, traffic } = useTraffic("24h");
  const tools = (
    <>
      <Scope filters={filters} change={change} />
      <Button
        component="a"
        variant="default"
        leftSection={<Download size={16} />}
        download
        href="/api/v1/marks"
      >
        Marked false positives
      </Button>
    </>
  );
  return (
    <Page title="Attack score" about="From 1, surely malicious, to 99, surely clean." action={tools}>
      <Loaded query={traffic}>{({ total }) => <Figures total={total} filters={filters} />}</Loaded>
      <Models />
    </Page>
  );
}

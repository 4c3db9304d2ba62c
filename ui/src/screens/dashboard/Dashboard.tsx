import { Grid, SimpleGrid } from "@mantine/core";
import type { ReactNode } from "react";
import { Navigate } from "react-router-dom";
import { useStatus } from "@/api/status";
import type { Schema } from "@/api/types";
import { count, micros, percent } from "@/format";
import { Loaded } from "@/parts/Loaded";
import { Empty, Page, Stat } from "@/parts/Page";
import { eventsLink, type Filters, Scope } from "@/parts/scope";
import { useTraffic } from "@/parts/traffic";
import { useMayEdit } from "@/session/identity";
import { Charts } from "./Charts";
import { Alarms, Origins } from "./Health";
import { TopList } from "./TopList";

function Figures({ total, filters }: { total: Schema<"TrafficPoint">; filters: Filters }): ReactNode {
  const share = (part: number) => `${percent(total.requests ? part / total.requests : 0)} of requests`;
  return (
    <SimpleGrid cols={4}>
      <Stat
        title="Requests"
        about={`${count(total.statuses[5] ?? 0)} with a 5xx status`}
        to={eventsLink(filters)}
      >
        {count(total.requests)}
      </Stat>
      <Stat title="Blocked" about={share(total.blocked)} to={eventsLink({ ...filters, action: "blocked" })}>
        {count(total.blocked)}
      </Stat>
      <Stat
        title="Only detected"
        about={share(total.detected)}
        to={eventsLink({ ...filters, action: "detected" })}
      >
        {count(total.detected)}
      </Stat>
      <Stat
        title="Added latency"
        about={`median; 99% within ${micros(total.p99_micros)}`}
        to={eventsLink(filters)}
      >
        {micros(total.median_micros)}
      </Stat>
    </SimpleGrid>
  );
}

export default function Dashboard(): ReactNode {
  const { filters, change, traffic } = useTraffic("1h");
  const [{ data: status, isFetching }, mayEdit] = [useStatus(), useMayEdit()];
  const hasNoSite = status && Object.keys(status.sites).length === 0;
  if (hasNoSite && mayEdit && status.alarms.length === 0 && !isFetching)
    return <Navigate to="/welcome" replace />;

  return (
    <Page
      title="Dashboard"
      about="Live. Each figure leads to its events."
      action={<Scope filters={filters} change={change} />}
    >
      <Alarms alarms={status?.alarms ?? []} />
      {hasNoSite ? (
        <Empty title="No site is protected yet">An operator can add the first under Sites.</Empty>
      ) : (
        <Loaded query={traffic}>
          {(series) => (
            <>
              <Figures total={series.total} filters={filters} />
              <Charts series={series} site={filters.site} />
              <Grid align="stretch" className="even-rows">
                <Grid.Col span={4}>
                  <TopList title="Attack classes" field="class" filters={filters} />
                </Grid.Col>
                <Grid.Col span={8}>
                  <TopList title="Top rules" field="rule" filters={filters} />
                </Grid.Col>
              </Grid>
              <SimpleGrid cols={{ base: 2, xl: 4 }}>
                <TopList title="Top clients" field="client" filters={filters} />
                <TopList title="Top paths" field="path" filters={filters} />
                <TopList title="Top countries" field="country" filters={filters} />
                <Origins origins={series.origins} filters={filters} />
              </SimpleGrid>
            </>
          )}
        </Loaded>
      )}
    </Page>
  );
}

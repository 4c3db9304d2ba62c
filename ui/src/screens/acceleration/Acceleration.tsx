import { NativeSelect, SimpleGrid } from "@mantine/core";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router-dom";
import { api } from "@/api/client";
import { LIVE } from "@/api/status";
import type { Schema } from "@/api/types";
import { bytes, count, micros, percent, plural } from "@/format";
import { Loaded } from "@/parts/Loaded";
import { Notice } from "@/parts/Notice";
import { Empty, Page, Stat } from "@/parts/Page";
import { Cache } from "./Cache";
import { Order } from "./Order";
import { Verification } from "./Verification";

function Figures({ site }: { site: Schema<"SiteLearning"> }): ReactNode {
  const { snapshot, history, report } = site;
  const latest = history.findLast((window) => window.requests > 0);
  return (
    <>
      <SimpleGrid cols={4}>
        <Stat
          title="Cache hit rate"
          about={`${count(report.cache.entries)} values learned, in ${bytes(site.table_bytes)}`}
        >
          {percent(latest?.hit_rate)}
        </Stat>
        <Stat
          title="Time saved"
          about={`in the last window with traffic: ${plural(latest?.requests ?? 0, "request")}`}
        >
          {micros(latest && 1000 * latest.saved_ms)}
        </Stat>
        <Stat title="Gain of the order" about="of matching time, while blocking early">
          {percent(site.order_gain)}
        </Stat>
        <Stat
          title="Huge pages"
          about={
            snapshot
              ? `${bytes(snapshot.bytes)}, ${snapshot.locked ? "locked in memory" : "not locked"}`
              : "there is no snapshot yet"
          }
        >
          {snapshot?.huge_pages ? "In use" : "Not in use"}
        </Stat>
      </SimpleGrid>
      {snapshot?.why_no_huge_pages && (
        <Notice tone="quiet">No huge pages: {snapshot.why_no_huge_pages}.</Notice>
      )}
      {site.why_not_published && (
        <Notice tone="quiet">Nothing is published: {site.why_not_published}.</Notice>
      )}
    </>
  );
}

export default function Acceleration(): ReactNode {
  const learning = api.useQuery("get", "/api/v1/learner", {}, { refetchInterval: LIVE });
  const [params, setParams] = useSearchParams();
  const sites = learning.data?.learner?.sites ?? {};
  const names = Object.keys(sites);
  const name = names.find((name) => name === params.get("site")) ?? names[0] ?? "";
  const site = sites[name];
  const choice = names.length > 1 && (
    <NativeSelect
      aria-label="Site"
      data={names}
      value={name}
      onChange={(event) => setParams({ site: event.target.value })}
    />
  );

  return (
    <Page
      title="Acceleration"
      about="What Weir has learned from traffic. None of it changes a verdict."
      action={choice}
    >
      <Loaded query={learning}>
        {({ learner, verifier, settings }) =>
          site && learner ? (
            <>
              <Figures site={site} />
              <Cache history={site.history} seconds={learner.window_seconds} />
              <Order site={name} report={site.report.order} rulesOf={learner.matchers[site.matcher] ?? []} />
              <Verification verifier={verifier} site={name} />
            </>
          ) : (
            <Empty title="Nothing is learned yet">
              Learning needs a site on the core or the assisted engine, and a window of{" "}
              {settings.window_seconds} s of its traffic.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

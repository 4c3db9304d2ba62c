import { Button, Switch } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { useNavigate, useParams } from "react-router-dom";
import { answer, client } from "@/api/client";
import type { Event } from "@/api/types";
import { plural, time } from "@/format";
import { type Column, DataTable, TwoLines } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Notice, State, Tag } from "@/parts/Notice";
import { Empty, Page } from "@/parts/Page";
import { eventsLink, type Filters, queryString, resolved, Scope, useFilters } from "@/parts/scope";
import { To } from "@/parts/To";
import { Detail } from "./Detail";
import { FilterBar } from "./FilterBar";
import { summary } from "./summary";
import { useTail } from "./tail";

function columns(filters: Filters): Column<Event>[] {
  return [
    {
      title: "Time",
      width: 160,
      cell: (event) => <To to={eventsLink(filters, event.id)}>{time(event.time)}</To>,
    },
    {
      title: "Action",
      width: 92,
      cell: (event) =>
        event.lifted && event.action === "logged" ? (
          <Tag tone="warn">lifted</Tag>
        ) : (
          <State of={event.action} />
        ),
    },
    { title: "Score", width: 64, isNumber: true, cell: (event) => event.attack_score?.overall },
    { title: "Site", width: 90, isCut: true, cell: (event) => event.site },
    { title: "Client", width: 136, cell: (event) => event.client },
    {
      title: "Request, and why",
      cell: (event) => (
        <TwoLines detail={summary(event)}>
          {event.method} {event.uri}
        </TwoLines>
      ),
    },
  ];
}

export default function Events(): ReactNode {
  const [filters, change] = useFilters();
  const [{ id }, navigate] = [useParams(), useNavigate()];
  const [isLive, setLive] = useState(false);
  const search = useInfiniteQuery({
    queryKey: ["events", filters, isLive],
    queryFn: ({ pageParam: before }) =>
      answer(client.GET("/api/v1/events", { params: { query: { ...resolved(filters), before } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page.next,
  });
  const tail = useTail(isLive ? queryString({ ...filters, range: undefined }) : null);
  const rows = useMemo(() => {
    const stored = tail.isFull ? [] : (search.data?.pages.flatMap((page) => page.events) ?? []);
    return [...new Map([...tail.events, ...stored].map((event) => [event.id, event])).values()];
  }, [tail, search.data]);

  const tools = (
    <>
      <Switch label="Live" checked={isLive} onChange={(event) => setLive(event.target.checked)} mr="xs" />
      <Scope filters={filters} change={change} allowsAnyTime />
      <Button
        component="a"
        variant="default"
        leftSection={<Download size={16} />}
        download
        href={`/api/v1/events/csv?${queryString(resolved(filters))}`}
      >
        CSV
      </Button>
    </>
  );
  return (
    <Page title="Events" about="Requests that were blocked, or that a rule noted." action={tools}>
      <FilterBar filters={filters} change={change} />
      {tail.isBroken && <Notice tone="warn">The live stream is interrupted.</Notice>}
      {tail.missed > 0 && (
        <Notice tone="info">{plural(tail.missed, "event")} went by too fast to be shown here.</Notice>
      )}
      <Loaded query={search}>
        {() =>
          rows.length > 0 ? (
            <DataTable
              label="Events"
              rows={rows}
              columns={columns(filters)}
              id={(event) => event.id}
              isLinked
              more={isLive ? undefined : search}
            />
          ) : (
            <Empty title="No events">
              {queryString(filters)
                ? "None meets these filters. Remove one, or choose a longer time."
                : "Nothing has been blocked yet. Turn on Live to see events as they happen."}
            </Empty>
          )
        }
      </Loaded>
      <Detail id={id} close={() => navigate(eventsLink(filters))} />
    </Page>
  );
}

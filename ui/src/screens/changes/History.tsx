import { Button, Group } from "@mantine/core";
import { modals } from "@mantine/modals";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { answer, api, client, COSTLY } from "@/api/client";
import { useStatus } from "@/api/status";
import type { Config, Schema } from "@/api/types";
import { ifMatch } from "@/draft/draft";
import { time } from "@/format";
import { confirm } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Tag } from "@/parts/Notice";
import { useMayEdit } from "@/session/identity";
import { Diff } from "./Diff";

function Made({ number }: { number: number }): ReactNode {
  const detail = api.useQuery("get", "/api/v1/revisions/{number}", { params: { path: { number } } });
  return <Loaded query={detail}>{({ diff }) => <Diff text={diff.text} />}</Loaded>;
}

/** What going back to a revision would change. */
function WayBack({ number }: { number: number }): ReactNode {
  async function compare(): Promise<Schema<"Outcome">> {
    const body = (await answer(
      client.GET("/api/v1/revisions/{number}/config", { params: { path: { number } } }),
    )) as Config;
    return answer(client.POST("/api/v1/config/diff", { body }));
  }
  const outcome = useQuery({ queryKey: ["way back", number], queryFn: compare, ...COSTLY });
  return <Loaded query={outcome}>{({ diff }) => <Diff text={diff.text} />}</Loaded>;
}

export function History(): ReactNode {
  const [inForce = 0, mayEdit] = [useStatus().data?.revision.number, useMayEdit()];
  const history = useInfiniteQuery({
    queryKey: ["revisions", inForce],
    queryFn: ({ pageParam: before }) =>
      answer(client.GET("/api/v1/revisions", { params: { query: { before } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page.next,
  });
  const rollBack = (to: number) =>
    confirm({
      question: `Roll back to revision ${to}?`,
      detail: <WayBack number={to} />,
      verb: "Roll back",
      action: () =>
        client.POST("/api/v1/config/rollback", { params: { query: { to }, header: ifMatch(inForce) } }),
      done: `The configuration of revision ${to} is in force.`,
    });
  const buttons = ({ number }: Schema<"Revision">) => (
    <Group gap="xs" justify="end" wrap="nowrap">
      {mayEdit && number !== inForce && (
        <Button
          size="compact-xs"
          variant="default"
          aria-label={`Roll back to revision ${number}`}
          onClick={() => rollBack(number)}
        >
          Roll back
        </Button>
      )}
      <Button
        size="compact-xs"
        variant="default"
        aria-label={`Diff of revision ${number}`}
        onClick={() =>
          modals.open({
            title: `What revision ${number} changed`,
            size: "xl",
            children: <Made number={number} />,
          })
        }
      >
        Diff
      </Button>
    </Group>
  );
  const columns: Column<Schema<"Revision">>[] = [
    {
      title: "Revision",
      width: 130,
      cell: ({ number }) => (
        <>
          {number} {number === inForce && <Tag tone="good">in force</Tag>}
        </>
      ),
    },
    { title: "Time", width: 160, cell: (revision) => time(revision.time) },
    { title: "Author", width: 110, cell: (revision) => revision.author },
    { title: "Comment", cell: (revision) => revision.comment },
    { width: 150, cell: buttons },
  ];
  return (
    <Loaded query={history}>
      {({ pages }) => (
        <DataTable
          label="Revisions"
          rows={pages.flatMap((page) => page.revisions)}
          columns={columns}
          id={(revision) => revision.number}
          more={history}
        />
      )}
    </Loaded>
  );
}

import { NativeSelect } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router-dom";
import { answer, client } from "@/api/client";
import type { Schema } from "@/api/types";
import { time } from "@/format";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Empty, Page } from "@/parts/Page";

const SUBJECTS = Object.entries({
  "": "Everything",
  config: "The configuration",
  session: "Sign-ins",
  user: "Users",
  token: "Tokens",
  certificate: "Certificates",
  rule_set: "Rule sets",
  backup: "Backups",
}).map(([value, label]) => ({ value, label }));

const COLUMNS: Column<Schema<"AuditEntry">>[] = [
  { title: "Time", width: 160, cell: (entry) => time(entry.time) },
  { title: "Who", width: 120, cell: ({ actor, token }) => (token ? `${actor}, by token ${token}` : actor) },
  { title: "From", width: 120, cell: (entry) => entry.address },
  { title: "Action", width: 130, cell: (entry) => entry.action },
  { title: "Detail", cell: (entry) => entry.detail },
];

export default function Audit(): ReactNode {
  const [params, setParams] = useSearchParams();
  const action = params.get("action") ?? "";
  const trail = useInfiniteQuery({
    queryKey: ["audit", action],
    queryFn: ({ pageParam: before }) =>
      answer(client.GET("/api/v1/audit", { params: { query: { action, before } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page.next,
  });
  return (
    <Page
      title="Audit trail"
      about="Every change and every sign-in."
      action={
        <NativeSelect
          aria-label="Subject"
          data={SUBJECTS}
          value={action}
          onChange={(event) => setParams({ action: event.target.value })}
        />
      }
    >
      <Loaded query={trail}>
        {({ pages }) =>
          pages[0]?.entries.length ? (
            <DataTable
              label="Audit trail"
              rows={pages.flatMap((page) => page.entries)}
              columns={COLUMNS}
              id={(entry) => entry.id}
              more={trail}
            />
          ) : (
            <Empty title="Nothing of this kind has been done">Choose another subject.</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

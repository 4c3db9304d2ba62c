import { Button, Group, NativeSelect, Text, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { useDebouncedValue } from "@mantine/hooks";
import { modals } from "@mantine/modals";
import { keepPreviousData } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { api, client } from "@/api/client";
import { LIVE } from "@/api/status";
import type { Schema } from "@/api/types";
import { Words } from "@/draft/fields";
import { count, time } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { confirm, DialogButton } from "@/parts/confirm";
import { type Column, DataTable, TwoLines } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Panel } from "@/parts/Page";
import { eventsLink } from "@/parts/scope";
import { To } from "@/parts/To";
import { useMayEdit } from "@/session/identity";

const CAUSES: Record<Schema<"BanCause">, string> = {
  blocked: "Attacks on",
  rate: "Requests to",
  manual: "Banned by",
};
const SPANS = [
  { value: "600", label: "10 minutes" },
  { value: "3600", label: "1 hour" },
  { value: "86400", label: "1 day" },
  { value: "604800", label: "7 days" },
  { value: "2592000", label: "30 days" },
];

function BanForm(): ReactNode {
  const form = useForm({ initialValues: { addresses: [] as string[], seconds: "3600", comment: "" } });
  const ban = (values: typeof form.values) =>
    client.POST("/api/v1/bans", { body: { ...values, seconds: Number(values.seconds) } });
  return (
    <ActionForm form={form} verb="Ban" action={ban} done="The ban is in force." then={modals.closeAll}>
      <Words
        label="Addresses"
        description="An IPv6 address stands for its /64. Wider networks belong on a deny list."
        data-autofocus
        {...form.getInputProps("addresses")}
      />
      <NativeSelect label="For" data={SPANS} {...form.getInputProps("seconds")} />
      <TextInput label="Why" {...form.getInputProps("comment")} />
    </ActionForm>
  );
}

function Unban({ address }: { address: string }): ReactNode {
  const question = {
    question: `Unban ${address}?`,
    detail: "Its earlier bans are forgotten too.",
    verb: "Unban",
    action: () => client.DELETE("/api/v1/bans/{address}", { params: { path: { address } } }),
    done: `${address} is no longer banned.`,
  };
  return (
    <Button
      size="compact-xs"
      variant="default"
      aria-label={`Unban ${address}`}
      onClick={() => confirm(question)}
    >
      Unban
    </Button>
  );
}

export function Bans(): ReactNode {
  const [mayEdit, [typed, setTyped]] = [useMayEdit(), useState("")];
  const [address] = useDebouncedValue(typed, 200);
  const bans = api.useQuery(
    "get",
    "/api/v1/bans",
    { params: { query: { address } } },
    { refetchInterval: LIVE, placeholderData: keepPreviousData },
  );
  const columns: Column<Schema<"BanEntry">>[] = [
    {
      title: "Address",
      width: 210,
      cell: (it) => (
        <TwoLines detail={it.proxied ? "Behind a proxy: nginx refuses it" : ""}>
          <To to={eventsLink({ client: it.address })}>{it.address}</To>
        </TwoLines>
      ),
    },
    {
      title: "Cause",
      cell: (it) => <TwoLines detail={it.comment}>{`${CAUSES[it.cause]} ${it.site ?? it.author}`}</TwoLines>,
    },
    { title: "In a row", width: 80, isNumber: true, cell: (it) => it.count },
    { title: "Until", width: 160, cell: (it) => time(it.until) },
    { width: 80, cell: (it) => mayEdit && <Unban address={it.address} /> },
  ];
  const tools = (
    <Group wrap="nowrap">
      <TextInput
        aria-label="Find an address"
        placeholder="Find an address"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      {mayEdit && (
        <DialogButton title="Ban addresses">
          <BanForm />
        </DialogButton>
      )}
    </Group>
  );
  const { total = 0, bans: shown = [] } = bans.data ?? {};
  const about = total > shown.length ? `The newest ${shown.length} of ${count(total)}.` : "From all sites.";
  return (
    <Panel title="Bans" about={about} action={tools}>
      <Loaded query={bans}>
        {() =>
          total > 0 ? (
            <DataTable label="Bans" rows={shown} columns={columns} id={(it) => it.address} />
          ) : (
            <Text c="dimmed">
              {address
                ? "There is no such ban."
                : "No one is banned. A policy can ban attackers by itself, under Lists and limits."}
            </Text>
          )
        }
      </Loaded>
    </Panel>
  );
}

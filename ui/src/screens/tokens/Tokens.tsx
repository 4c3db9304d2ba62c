import { NativeSelect, NumberInput, Stack, Text, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { type ReactNode, useState } from "react";
import { answer, api, client } from "@/api/client";
import { now } from "@/api/status";
import type { Schema } from "@/api/types";
import { day, time } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Notice, Tag } from "@/parts/Notice";
import { Empty, Page } from "@/parts/Page";
import { includes, ROLES, useIdentity } from "@/session/identity";

function TokenForm({ highest }: { highest: Schema<"Role"> }): ReactNode {
  const form = useForm({ initialValues: { name: "", role: "viewer" as Schema<"Role">, days: 90 } });
  const [secret, setSecret] = useState("");
  const make = ({ name, role, days }: typeof form.values) =>
    answer(
      client.POST("/api/v1/tokens", {
        body: { name, role, expires: new Date(now() + days * 86_400_000).toISOString() },
      }),
    );
  if (secret) {
    return (
      <Stack>
        <Notice tone="warn">Copy it now. It is never shown again.</Notice>
        <TextInput
          label="Token"
          readOnly
          autoFocus
          value={secret}
          onFocus={(event) => event.target.select()}
          classNames={{ input: "mono" }}
        />
      </Stack>
    );
  }
  return (
    <ActionForm form={form} verb="Make it" action={make} then={(token) => setSecret(token.secret)}>
      <TextInput label="What it is for" required data-autofocus {...form.getInputProps("name")} />
      <NativeSelect
        label="Role"
        data={ROLES.filter((role) => includes(highest, role))}
        {...form.getInputProps("role")}
      />
      <NumberInput
        label="Days until it expires"
        required
        min={1}
        max={3650}
        {...form.getInputProps("days")}
      />
    </ActionForm>
  );
}

const COLUMNS: Column<Schema<"Token">>[] = [
  {
    title: "Name",
    cell: (token) => (
      <Text span fw={600}>
        {token.name}
      </Text>
    ),
  },
  { title: "Owner", cell: (token) => token.owner ?? "local" },
  { title: "Role", width: 100, cell: (token) => token.role },
  {
    title: "Expires",
    order: (token) => token.expires,
    cell: ({ expires }) => (
      <>
        {day(expires)} {Date.parse(expires) < now() && <Tag tone="bad">expired</Tag>}
      </>
    ),
  },
  { title: "Last used", cell: (token) => time(token.last_used) },
  {
    width: 50,
    cell: ({ id, name }) => (
      <RemoveButton
        what={`the token ${name}`}
        detail="It stops working at once."
        action={() => client.DELETE("/api/v1/tokens/{id}", { params: { path: { id } } })}
      />
    ),
  },
];

export default function Tokens(): ReactNode {
  const { role } = useIdentity();
  return (
    <Page
      title="Tokens"
      about="What scripts present in place of a password."
      action={
        <DialogButton title="Make a token" isMain>
          <TokenForm highest={role} />
        </DialogButton>
      }
    >
      <Loaded query={api.useQuery("get", "/api/v1/tokens")}>
        {({ tokens }) =>
          tokens.length > 0 ? (
            <DataTable
              label="Tokens"
              rows={tokens}
              columns={COLUMNS}
              id={(token) => token.id}
              pageSize={25}
            />
          ) : (
            <Empty title="There is no token yet">
              Make one for Prometheus, for Ansible, or for the weir command on another machine.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

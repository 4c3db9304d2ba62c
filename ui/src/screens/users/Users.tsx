import { Button, Group, NativeSelect, PasswordInput, Text, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { modals } from "@mantine/modals";
import type { ReactNode } from "react";
import { api, client } from "@/api/client";
import type { Schema } from "@/api/types";
import { time } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import type { Choices } from "@/parts/choices";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Page } from "@/parts/Page";
import { NEW_PASSWORD } from "@/session/Entrance";

const ROLES: Choices<Schema<"Role">> = [
  { value: "viewer", label: "Viewer: reads" },
  { value: "operator", label: "Operator: also changes what is served" },
  { value: "admin", label: "Admin: also manages users and backups" },
];

function UserForm({ user }: { user?: Schema<"User"> }): ReactNode {
  const form = useForm<Schema<"NewUser">>({
    initialValues: { name: user?.name ?? "", role: user?.role ?? "viewer", password: "" },
  });
  function save({ name, role, password }: Schema<"NewUser">): Promise<unknown> {
    if (!user) return client.POST("/api/v1/users", { body: { name, role, password } });
    return client.PATCH("/api/v1/users/{name}", {
      params: { path: { name } },
      body: { role, password: password || null },
    });
  }
  const kept = user && {
    required: false,
    description: "Leave it empty to keep theirs. A change ends their sessions.",
  };
  return (
    <ActionForm form={form} verb="Save" action={save} done="The user is saved." then={modals.closeAll}>
      {!user && (
        <TextInput label="Name" autoComplete="off" required data-autofocus {...form.getInputProps("name")} />
      )}
      <NativeSelect label="Role" data={ROLES} {...form.getInputProps("role")} />
      <PasswordInput label="Password" {...NEW_PASSWORD} {...kept} {...form.getInputProps("password")} />
    </ActionForm>
  );
}

function buttons(user: Schema<"User">): ReactNode {
  const { name } = user;
  return (
    <Group gap="xs" justify="end" wrap="nowrap">
      <Button
        size="compact-xs"
        variant="default"
        aria-label={`Edit ${name}`}
        onClick={() => modals.open({ title: `The user ${name}`, children: <UserForm user={user} /> })}
      >
        Edit
      </Button>
      <RemoveButton
        what={`the user ${name}`}
        detail="Their sessions and tokens end at once."
        action={() => client.DELETE("/api/v1/users/{name}", { params: { path: { name } } })}
      />
    </Group>
  );
}

const COLUMNS: Column<Schema<"User">>[] = [
  {
    title: "Name",
    order: (user) => user.name,
    cell: (user) => (
      <Text span fw={600}>
        {user.name}
      </Text>
    ),
  },
  { title: "Role", order: (user) => user.role, cell: (user) => user.role },
  { title: "Added", cell: (user) => time(user.created) },
  { title: "Last changed", cell: (user) => time(user.changed) },
  { width: 110, cell: buttons },
];

export default function Users(): ReactNode {
  return (
    <Page
      title="Users"
      about="Who may sign in."
      action={
        <DialogButton title="Add a user" isMain>
          <UserForm />
        </DialogButton>
      }
    >
      <Loaded query={api.useQuery("get", "/api/v1/users")}>
        {({ users }) => (
          <DataTable label="Users" rows={users} columns={COLUMNS} id={(user) => user.name} pageSize={25} />
        )}
      </Loaded>
    </Page>
  );
}

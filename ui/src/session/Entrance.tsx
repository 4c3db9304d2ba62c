import { Code, Group, PasswordInput, Stack, Text, TextInput, Title } from "@mantine/core";
import { hasLength, matchesField, useForm } from "@mantine/form";
import type { ReactNode } from "react";
import { answer, api, client, queries, SESSION } from "@/api/client";
import type { Schema } from "@/api/types";
import { ActionForm } from "@/parts/ActionForm";
import { Loaded } from "@/parts/Loaded";

async function enter(call: Promise<{ data?: Schema<"Identity"> }>): Promise<void> {
  queries.setQueryData(SESSION, await answer(call));
}

export function SignIn({ name = "" }: { name?: string }): ReactNode {
  const form = useForm({ initialValues: { name, password: "" } });
  return (
    <ActionForm form={form} verb="Sign in" action={(body) => enter(client.POST("/api/v1/session", { body }))}>
      <TextInput
        label="Name"
        autoComplete="username"
        required
        autoFocus={!name}
        {...form.getInputProps("name")}
      />
      <PasswordInput
        label="Password"
        autoComplete="current-password"
        required
        data-autofocus
        {...form.getInputProps("password")}
      />
    </ActionForm>
  );
}

export const NEW_PASSWORD = {
  autoComplete: "new-password",
  description: "At least 12 characters.",
  required: true,
};
export const checkNewPassword = {
  password: hasLength({ min: 12 }, "Give at least 12 characters."),
  again: matchesField("password", "The two differ."),
};

function SetUp(): ReactNode {
  const form = useForm({
    initialValues: { code: "", name: "admin", password: "", again: "" },
    validate: checkNewPassword,
  });
  const setUp = ({ code, name, password }: typeof form.values) =>
    enter(client.POST("/api/v1/setup", { body: { code, name, password } }));
  return (
    <ActionForm form={form} verb="Create the administrator" action={setUp}>
      <Text>
        There is no default password. To show that this machine is yours, give the code on the appliance's
        console, or in the file that <Code>weir run</Code> names as it starts. With the package:{" "}
        <Code>sudo cat /var/lib/weir/setup.code</Code>
      </Text>
      <TextInput label="Set-up code" autoComplete="off" required autoFocus {...form.getInputProps("code")} />
      <TextInput label="Name" autoComplete="username" required {...form.getInputProps("name")} />
      <PasswordInput label="Password" {...NEW_PASSWORD} {...form.getInputProps("password")} />
      <PasswordInput
        label="The same again"
        autoComplete="new-password"
        required
        {...form.getInputProps("again")}
      />
    </ActionForm>
  );
}

/** What someone sees who is not signed in. */
export function Entrance(): ReactNode {
  return (
    <Loaded query={api.useQuery("get", "/api/v1/setup")}>
      {({ is_due }) => (
        <Stack className="panel" w={440} p="xl">
          <Group gap="sm">
            <img src="/weir.svg" alt="" width={36} height={36} />
            <Title size="h3">{is_due ? "Welcome to Weir" : "Sign in to Weir"}</Title>
          </Group>
          {is_due ? <SetUp /> : <SignIn />}
        </Stack>
      )}
    </Loaded>
  );
}

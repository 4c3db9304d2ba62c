import { Checkbox, FileInput, PasswordInput, SimpleGrid } from "@mantine/core";
import { isNotEmpty, useForm } from "@mantine/form";
import type { ReactNode } from "react";
import { answer, client, upload } from "@/api/client";
import { save } from "@/api/download";
import type { Schema } from "@/api/types";
import { ActionForm } from "@/parts/ActionForm";
import { Page, Panel } from "@/parts/Page";
import { checkNewPassword, NEW_PASSWORD } from "@/session/Entrance";

function Save(): ReactNode {
  const form = useForm({
    initialValues: { password: "", again: "", events: true },
    validate: checkNewPassword,
  });
  async function download({ password: passphrase, events }: typeof form.values): Promise<void> {
    const body = { passphrase, without_events: !events };
    save(await client.POST("/api/v1/backup", { body, parseAs: "blob" }));
  }
  return (
    <Panel title="Make a backup" about="It is encrypted whole. Without its passphrase, nobody can open it.">
      <ActionForm form={form} verb="Download" action={download} done="The backup is made." then={form.reset}>
        <PasswordInput label="Passphrase" {...NEW_PASSWORD} {...form.getInputProps("password")} />
        <PasswordInput
          label="The same again"
          autoComplete="new-password"
          required
          {...form.getInputProps("again")}
        />
        <Checkbox
          label="With the events, which are most of its size"
          {...form.getInputProps("events", { type: "checkbox" })}
        />
      </ActionForm>
    </Panel>
  );
}

function Restore(): ReactNode {
  const form = useForm({
    initialValues: { file: null as File | null, passphrase: "", understood: false },
    validate: { file: isNotEmpty("Choose a file.") },
  });
  function restore({ file, passphrase }: typeof form.values): Promise<Schema<"Outcome">> {
    const params = { header: { "Weir-Passphrase": encodeURIComponent(passphrase) } };
    return answer(client.POST("/api/v1/restore", { params, ...upload(file as File) }));
  }
  return (
    <Panel title="Restore one" about="It is tested first, and changes nothing if that fails.">
      <ActionForm
        form={form}
        verb="Restore"
        action={restore}
        done={({ warnings }) => ["The backup is in force.", ...warnings].join(" ")}
        then={form.reset}
      >
        <FileInput label="Backup file" description="As it was downloaded." {...form.getInputProps("file")} />
        <PasswordInput
          label="Its passphrase"
          autoComplete="off"
          required
          {...form.getInputProps("passphrase")}
        />
        <Checkbox
          label="Its configuration, users and tokens replace the present ones"
          required
          {...form.getInputProps("understood", { type: "checkbox" })}
        />
      </ActionForm>
    </Panel>
  );
}

export default function Backup(): ReactNode {
  return (
    <Page
      title="Backup"
      about="The configuration and its history, users, certificates, rule sets and events."
    >
      <SimpleGrid cols={2}>
        <Save />
        <Restore />
      </SimpleGrid>
    </Page>
  );
}

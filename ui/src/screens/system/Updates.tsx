import { FileInput, Group, Text } from "@mantine/core";
import { isNotEmpty, useForm } from "@mantine/form";
import type { ReactNode } from "react";
import { answer, client, upload } from "@/api/client";
import type { Schema } from "@/api/types";
import { ActionForm } from "@/parts/ActionForm";
import { Tag, type Tone } from "@/parts/Notice";
import { Panel } from "@/parts/Page";

const STATES: Record<Schema<"SlotState">, [Tone, string]> = {
  good: ["good", "good"],
  waiting: ["info", "starts with the next reboot"],
  on_trial: ["warn", "in its health check"],
  failed: ["bad", "failed"],
};

export function Updates({
  status,
  mayUpdate,
}: {
  status: Schema<"SystemStatus">;
  mayUpdate: boolean;
}): ReactNode {
  const form = useForm({
    initialValues: { file: null as File | null },
    validate: { file: isNotEmpty("Choose a file.") },
  });
  return (
    <Panel
      title="Updates"
      about="An update goes to the other slot. If it fails its health check, this version returns by itself."
    >
      <Group gap="xl">
        {status.slots.map(({ version, state }) => (
          <Text key={version}>
            <b>Version {version}</b> {version === status.version && "(running) "}
            <Tag tone={STATES[state][0]}>{STATES[state][1]}</Tag>
          </Text>
        ))}
      </Group>
      {mayUpdate && (
        <ActionForm
          form={form}
          verb="Upload and write"
          action={({ file }) => answer(client.POST("/api/v1/system/update", upload(file as File)))}
          done={({ version }) => `Reboot to start version ${version}.`}
          then={form.reset}
        >
          <FileInput label="Signed bundle" description="The .update file." {...form.getInputProps("file")} />
        </ActionForm>
      )}
    </Panel>
  );
}

import { Button, Group, NativeSelect, Text, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { useMutation, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { answer, client, COSTLY } from "@/api/client";
import type { Schema } from "@/api/types";
import { ifMatch, useDraft, type Version } from "@/draft/draft";
import { list } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { confirm } from "@/parts/confirm";
import { Effects } from "@/parts/Effects";
import { Loaded } from "@/parts/Loaded";
import { Failure } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import { Diff } from "./Diff";

const TRIALS = [
  { value: "", label: "It stays" },
  { value: "120", label: "It is reverted unless confirmed in 2 minutes" },
  { value: "600", label: "It is reverted unless confirmed in 10 minutes" },
];

export function Pending({
  pending,
  onApplied,
}: {
  pending: Version;
  onApplied: (outcome: Schema<"Outcome">) => void;
}): ReactNode {
  const { discard } = useDraft();
  const { config: body, revision } = pending;
  const diff = useQuery({
    queryKey: ["diff", body, revision],
    queryFn: () => answer(client.POST("/api/v1/config/diff", { body })),
    ...COSTLY,
  });
  const preview = useMutation({ mutationFn: () => answer(client.POST("/api/v1/config/preview", { body })) });
  const form = useForm({ initialValues: { comment: "", trial: "" } });

  async function apply({ comment, trial }: typeof form.values): Promise<void> {
    const params = {
      query: { comment, confirm_seconds: Number(trial) || undefined },
      header: ifMatch(revision),
    };
    onApplied(await answer(client.PUT("/api/v1/config", { params, body })));
    discard();
  }
  const buttons = (
    <Group gap="xs" wrap="nowrap" flex="none">
      <Button size="xs" variant="default" loading={preview.isPending} onClick={() => preview.mutate()}>
        Preview on recent traffic
      </Button>
      <Button
        size="xs"
        variant="default"
        onClick={() =>
          confirm({ question: "Discard the pending change?", verb: "Discard", action: async () => discard() })
        }
      >
        Discard
      </Button>
    </Group>
  );

  return (
    <Panel
      title="Pending change"
      about="It is compiled and tested first, and no request is lost."
      action={buttons}
    >
      <Loaded query={diff}>
        {({ diff }) => (
          <>
            <Text fw={500} style={{ overflowWrap: "anywhere" }}>
              {list(diff.changes.map((change) => change.field))}
            </Text>
            <Diff text={diff.text} />
          </>
        )}
      </Loaded>
      <Failure error={preview.error} />
      {preview.data && <Effects sites={preview.data.sites} />}
      <ActionForm form={form} verb="Apply" action={apply}>
        <Group grow align="start">
          <TextInput
            label="Comment"
            placeholder="Why it is made"
            maxLength={1000}
            {...form.getInputProps("comment")}
          />
          <NativeSelect label="Once it is applied" data={TRIALS} {...form.getInputProps("trial")} />
        </Group>
      </ActionForm>
    </Panel>
  );
}

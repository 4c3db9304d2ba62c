import { MultiSelect, NativeSelect, SimpleGrid, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { api } from "@/api/client";
import type { Schema } from "@/api/types";
import { Editable } from "@/draft/DraftForm";
import { type Choices, MODES, PRESETS } from "@/parts/choices";
import { Notice } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import type { Tab } from "./form";
import { Strictness } from "./Strictness";

const ENGINES: Choices<Schema<"EngineChoice">> = [
  { value: "core", label: "Weir's core, the fastest" },
  { value: "assisted", label: "libmodsecurity, assisted" },
  { value: "modsecurity", label: "Stock libmodsecurity" },
];
const BLOCKING: Choices<Schema<"BlockingChoice">> = [
  { value: "adaptive", label: "Log all, except in floods" },
  { value: "complete", label: "Always log all rules" },
  { value: "early", label: "Stop once it is certain" },
];

export function General({ form, name }: Tab): ReactNode {
  const { rule_file, rule_set } = form.values;
  const stored = api.useQuery("get", "/api/v1/rule-sets").data?.rule_sets;
  const named = (kind: Schema<"RuleSetKind">) =>
    stored
      ?.filter((set) => set.kind === kind)
      .map((set) => ({ value: set.name, label: `${set.name}, version ${set.version ?? "unknown"}` }));
  return (
    <Editable>
      {rule_file && (
        <Notice tone="info">
          The rules are those of {rule_file}, which also sets the paranoia level and the thresholds.
        </Notice>
      )}
      <Panel title="Policy">
        <SimpleGrid cols={3}>
          <TextInput label="Name" required readOnly={Boolean(name)} {...form.getInputProps("name")} />
          <NativeSelect label="Mode" data={MODES} {...form.getInputProps("mode")} />
          <NativeSelect label="Engine" data={ENGINES} {...form.getInputProps("engine")} />
          {!rule_file && (
            <>
              <NativeSelect label="Preset" data={PRESETS} {...form.getInputProps("preset")} />
              <NativeSelect
                label="Rule set"
                data={named("release") ?? [rule_set]}
                {...form.getInputProps("rule_set")}
              />
              <MultiSelect
                label="Plugins"
                data={named("plugin")}
                placeholder={named("plugin")?.length ? undefined : "None is imported"}
                {...form.getInputProps("plugins")}
              />
            </>
          )}
          <NativeSelect
            label="For a request that is blocked"
            data={BLOCKING}
            {...form.getInputProps("blocking")}
          />
        </SimpleGrid>
      </Panel>
      {!rule_file && <Strictness form={form} name={name} />}
    </Editable>
  );
}

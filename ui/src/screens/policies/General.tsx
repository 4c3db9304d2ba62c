import { Checkbox, MultiSelect, NativeSelect, NumberInput, SimpleGrid, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { api } from "@/api/client";
import type { Schema } from "@/api/types";
import { Editable } from "@/draft/DraftForm";
import { optional, Words } from "@/draft/fields";
import { type Choices, MODES, PRESETS } from "@/parts/choices";
import { Notice } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import type { Tab } from "./form";
import { Levels } from "./Levels";

const ENGINES: Choices<Schema<"EngineChoice">> = [
  { value: "core", label: "Weir's core, the fastest" },
  { value: "assisted", label: "libmodsecurity, assisted" },
  { value: "modsecurity", label: "Stock libmodsecurity" },
];
const BLOCKING: Choices<Schema<"BlockingChoice">> = [
  { value: "adaptive", label: "Log every rule, except in a flood" },
  { value: "complete", label: "Always log every rule" },
  { value: "early", label: "Stop once the block is certain" },
];
const PARANOIA = [
  "For any site. Few false positives.",
  "For sites with user data. Expect some tuning.",
  "For high stakes. Expect much tuning.",
  "The strictest. Most free text is refused.",
];

function Paranoia({ form }: Tab): ReactNode {
  const { rule_set: name, blocking_paranoia: level, detection_paranoia: detection } = form.values;
  const rules = api.useQuery("get", "/api/v1/rule-sets/{name}/rules", { params: { path: { name } } }).data
    ?.rules;
  const levels = PARANOIA.map((about, index) => {
    const graded = rules?.filter((rule) => rule.paranoia_level != null);
    const kept = graded?.filter((rule) => (rule.paranoia_level ?? 0) <= index + 1).length ?? 0;
    return {
      value: String(index + 1),
      title: `Level ${index + 1}`,
      about,
      figures: graded && (
        <>
          <b>{kept}</b> rules kept, {graded.length - kept} left out
        </>
      ),
    };
  });
  const higher = levels
    .slice(level)
    .map(({ value, title }) => ({ value, label: `Up to ${title.toLowerCase()}` }));
  return (
    <Panel title="Strictness">
      <Levels
        label="Paranoia level"
        levels={levels}
        value={String(level)}
        onChange={(value) =>
          form.setValues({
            blocking_paranoia: Number(value),
            detection_paranoia: (detection ?? 0) > Number(value) ? detection : null,
          })
        }
      />
      <SimpleGrid cols={3}>
        <NativeSelect
          label="Also log, without blocking"
          data={[{ value: "", label: "Nothing more" }, ...higher]}
          value={detection ?? ""}
          onChange={(event) => form.setFieldValue("detection_paranoia", Number(event.target.value) || null)}
        />
        <NumberInput
          label="Score that blocks a request"
          required
          {...form.getInputProps("inbound_threshold")}
        />
        <NumberInput
          label="Score that blocks a response"
          required
          {...form.getInputProps("outbound_threshold")}
        />
        <Words
          label="Allowed methods"
          placeholder="The preset's"
          {...optional(form, "allowed_methods", [])}
        />
        <Words
          label="Allowed content types"
          placeholder="The preset's"
          {...optional(form, "allowed_content_types", [])}
        />
        <Checkbox
          label="Inspect the bodies of responses"
          mt={33}
          {...form.getInputProps("inspect_responses", { type: "checkbox" })}
        />
      </SimpleGrid>
    </Panel>
  );
}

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
      {!rule_file && <Paranoia form={form} />}
    </Editable>
  );
}

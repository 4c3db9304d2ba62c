import { NativeSelect, NumberInput, SimpleGrid, Switch } from "@mantine/core";
import type { ReactNode } from "react";
import { api } from "@/api/client";
import type { Schema } from "@/api/types";
import { Editable } from "@/draft/DraftForm";
import { optional } from "@/draft/fields";
import type { Choices } from "@/parts/choices";
import { Notice } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import type { Tab } from "./form";

const MODES: Choices<Schema<"ScoreChoice">> = [
  { value: "log", label: "Log what is flagged" },
  { value: "block", label: "Block what is flagged" },
  { value: "off", label: "Score nothing" },
];

export function Scoring({ form }: Tab): ReactNode {
  const { engine, attack_score } = form.values;
  const stored = api.useQuery("get", "/api/v1/models").data?.models.map(({ name }) => name);
  const models = stored ?? [attack_score.model ?? ""];
  return (
    <Editable>
      {engine !== "core" && (
        <Notice tone="info">Only Weir's core scores requests, and this policy has another engine.</Notice>
      )}
      <Panel
        title="Attack score"
        about="A model's second opinion on requests that the rules pass: 1 is surely malicious, 99 surely clean."
      >
        <SimpleGrid cols={4}>
          <NativeSelect label="Mode" data={MODES} {...form.getInputProps("attack_score.mode")} />
          <NumberInput
            label="Flag up to"
            required
            min={1}
            max={98}
            {...form.getInputProps("attack_score.threshold")}
          />
          <NativeSelect label="Model" data={models} {...form.getInputProps("attack_score.model")} />
          <NativeSelect
            label="Shadow model"
            data={[{ value: "", label: "None" }, ...models]}
            {...optional(form, "attack_score.shadow_model")}
          />
        </SimpleGrid>
      </Panel>
      <Panel
        title="Lifting"
        about="It removes false positives, and lets through some attacks that the CRS would block."
      >
        <Switch
          label="Lift a block by the CRS when the model is sure that the matched values are clean"
          {...form.getInputProps("attack_score.lift", { type: "checkbox" })}
        />
        {attack_score.lift && (
          <NumberInput
            label="Sure from"
            required
            w={190}
            min={2}
            max={99}
            {...form.getInputProps("attack_score.lift_threshold")}
          />
        )}
      </Panel>
    </Editable>
  );
}

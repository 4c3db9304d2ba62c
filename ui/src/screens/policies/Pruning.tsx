import { SimpleGrid, Stack } from "@mantine/core";
import { type ReactNode, useMemo } from "react";
import { api, COSTLY } from "@/api/client";
import type { Schema } from "@/api/types";
import { useNameInForce } from "@/draft/draft";
import { Editable } from "@/draft/DraftForm";
import { Words } from "@/draft/fields";
import { plural } from "@/format";
import { DataTable, TwoLines } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Panel } from "@/parts/Page";
import type { Tab } from "./form";
import { type Level, Levels } from "./Levels";
import { useRules } from "./RuleBrowser";

const LEVELS: Level[] = [
  { value: "off", title: "Off", about: "Every rule is evaluated as it is written." },
  {
    value: "exact",
    title: "Exact",
    about: "Leaves out what this policy's settings already decide. Verdicts stay the same.",
  },
  {
    value: "stack",
    title: "Stack",
    about: "Also leaves out rules for what the site does not run. Less is blocked.",
  },
];

function Lists({
  level,
  messages,
}: {
  level: Schema<"PruningLevel">;
  messages: Map<number, string>;
}): ReactNode {
  const about = (id: number) => messages.get(id) || "Steers other rules";
  // Those that the operator has chosen to lose come first, and then other rules that look for attacks.
  const weight = ({ rule, why }: Schema<"RemovedRule">) =>
    2 * Number(why.startsWith("only for")) + Number(Boolean(messages.get(rule)));
  const removed = [...level.removed].sort((a, b) => weight(b) - weight(a));
  const kept = [...level.kept].sort((a, b) => Number(!messages.get(a)) - Number(!messages.get(b)));
  return (
    <SimpleGrid cols={2} key={level.level}>
      <DataTable
        label="Kept rules"
        rows={kept}
        id={(id) => id}
        pageSize={10}
        columns={[
          {
            title: `${plural(level.kept.length, "rule")} kept`,
            cell: (id) => <TwoLines detail={about(id)}>{id}</TwoLines>,
          },
        ]}
      />
      <DataTable
        label="Removed rules"
        rows={removed}
        id={(it) => it.rule}
        pageSize={10}
        columns={[
          {
            title: `${plural(removed.length, "rule")} removed`,
            cell: ({ rule, why }) => (
              <TwoLines detail={about(rule)}>
                {rule}: {why}
              </TwoLines>
            ),
          },
        ]}
      />
    </SimpleGrid>
  );
}

export function Pruning({ form, name: own }: Tab): ReactNode {
  const name = useNameInForce(own);
  const path = { name: name ?? "" };
  const pruning = api.useQuery(
    "get",
    "/api/v1/policies/{name}/pruning",
    { params: { path } },
    { ...COSTLY, enabled: Boolean(name) },
  );
  const rules = useRules({ form, name }).data?.rules;
  const messages = useMemo(() => new Map(rules?.map((rule) => [rule.id, rule.message ?? ""])), [rules]);
  const tags = [...new Set(rules?.flatMap((rule) => rule.tags))]
    .filter((tag) => /^(language|platform)-(?!multi)/.test(tag))
    .sort();
  const measured = (value: string) => pruning.data?.levels.find(({ level }) => level === value);
  const levels = LEVELS.map((level) => {
    const cost = measured(level.value);
    return { ...level, cost, rules: cost && { kept: cost.kept.length, removed: cost.removed.length } };
  });
  const chosen = measured(form.values.pruning);

  return (
    <Stack>
      <Editable>
        <Panel
          title="Pruning"
          about="The figures are of the policy as it is in force, on its recent traffic and without any cache."
        >
          <Levels
            label="Pruning level"
            levels={levels}
            {...form.getInputProps("pruning")}
            value={form.values.pruning}
          />
          {form.values.pruning === "stack" && (
            <SimpleGrid cols={2}>
              <Words
                label="The site does not run"
                description="Languages and platforms, by their tags."
                data={tags}
                {...form.getInputProps("without")}
              />
              <Words
                label="Static paths"
                description="Plain GETs below these are not inspected at all."
                {...form.getInputProps("static_paths")}
              />
            </SimpleGrid>
          )}
        </Panel>
      </Editable>
      {name && (
        <Loaded query={pruning} waiting="Measuring each level. The first time, that can take a minute.">
          {() => chosen && <Lists level={chosen} messages={messages} />}
        </Loaded>
      )}
    </Stack>
  );
}

import { Tabs } from "@mantine/core";
import { useForm } from "@mantine/form";
import { useDidUpdate } from "@mantine/hooks";
import type { ReactNode } from "react";
import { useParams, useSearchParams } from "react-router-dom";
import { POLICY } from "@/api/generated/defaults";
import type { Config } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { DraftForm } from "@/draft/DraftForm";
import { Loaded } from "@/parts/Loaded";
import { Empty, Page } from "@/parts/Page";
import { CustomRules } from "./CustomRules";
import { Exclusions } from "./Exclusions";
import type { Values } from "./form";
import { General } from "./General";
import { Limits } from "./Limits";
import { Pruning } from "./Pruning";
import { RuleBrowser } from "./RuleBrowser";
import { Scoring } from "./Scoring";

const TABS = [
  { value: "general", title: "General", Content: General },
  { value: "pruning", title: "Pruning", Content: Pruning, fields: /^(pruning|without|static_paths)/ },
  { value: "rules", title: "Rules", Content: RuleBrowser },
  { value: "exclusions", title: "Exclusions", Content: Exclusions, fields: /^exclusions/ },
  { value: "custom", title: "Custom rules", Content: CustomRules, fields: /^rules_/ },
  { value: "score", title: "Attack score", Content: Scoring, fields: /^attack_score/ },
  {
    value: "limits",
    title: "Lists and limits",
    Content: Limits,
    fields: /_addresses|_countries|limits|^ban/,
  },
];

function save(config: Config, { name, ...policy }: Values): void {
  const stack = policy.pruning === "stack" ? {} : { without: [], static_paths: [] };
  config.policies = { ...config.policies, [name]: { ...policy, ...stack } };
}

function Form({ config, name }: { config: Config; name?: string }): ReactNode {
  const read = ({ policies }: Config): Values => ({ ...POLICY, ...policies?.[name ?? ""], name: name ?? "" });
  const [params, setParams] = useSearchParams();
  const show = (tab: string | null) => setParams({ tab: tab ?? "" }, { replace: true });
  const isTaken = (value: string) => value !== name && Object.hasOwn(config.policies ?? {}, value);
  const form = useForm<Values>({
    initialValues: read(config),
    validate: {
      name: (value) =>
        !value ? "Give it a name." : isTaken(value) ? "There is a policy of this name." : null,
    },
  });
  useDidUpdate(() => {
    const [faulty] = Object.keys(form.errors);
    if (faulty) show(TABS.find(({ fields }) => fields?.test(faulty))?.value ?? "general");
  }, [form.errors]);
  return (
    <DraftForm form={form} prefix={`policies.${form.values.name}.`} read={read} save={save}>
      <Tabs
        value={TABS.find(({ value }) => value === params.get("tab"))?.value ?? "general"}
        onChange={show}
        keepMounted={false}
      >
        <Tabs.List mb="md">
          {TABS.map(({ value, title }) => (
            <Tabs.Tab key={value} value={value}>
              {title}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        {TABS.map(({ value, Content }) => (
          <Tabs.Panel key={value} value={value}>
            <Content form={form} name={name} />
          </Tabs.Panel>
        ))}
      </Tabs>
    </DraftForm>
  );
}

export default function PolicyEditor(): ReactNode {
  const { name } = useParams();
  return (
    <Page title={name ? `Policy ${name}` : "New policy"}>
      <Loaded query={useDraft().config}>
        {(config) =>
          name && !Object.hasOwn(config.policies ?? {}, name) ? (
            <Empty title="There is no such policy" />
          ) : (
            <Form key={name} config={config} name={name} />
          )
        }
      </Loaded>
    </Page>
  );
}

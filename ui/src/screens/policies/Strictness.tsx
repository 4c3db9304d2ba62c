import { Button, Checkbox, NativeSelect, NumberInput, SimpleGrid } from "@mantine/core";
import type { ReactNode } from "react";
import { api } from "@/api/client";
import { useNameInForce } from "@/draft/draft";
import { optional, Words } from "@/draft/fields";
import { Failure } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import type { Tab } from "./form";
import { Levels } from "./Levels";

const PARANOIA = [
  "For any site. Few false positives.",
  "For sites with user data. Expect some tuning.",
  "For high stakes. Expect much tuning.",
  "The strictest. Most free text is refused.",
];

export function Strictness({ form, name: own }: Tab): ReactNode {
  const policy = useNameInForce(own);
  const { rule_set: name, blocking_paranoia: level, detection_paranoia: detection } = form.values;
  const rules = api.useQuery("get", "/api/v1/rule-sets/{name}/rules", { params: { path: { name } } }).data
    ?.rules;
  const costs = api.useMutation("get", "/api/v1/policies/{name}/paranoia");
  const levels = PARANOIA.map((about, index) => {
    const graded = rules?.filter((rule) => rule.paranoia_level != null);
    const kept = graded?.filter((rule) => (rule.paranoia_level ?? 0) <= index + 1).length ?? 0;
    return {
      value: String(index + 1),
      title: `Level ${index + 1}`,
      about,
      rules: graded && { kept, removed: graded.length - kept },
      cost: costs.data?.levels[index],
    };
  });
  const higher = levels
    .slice(level)
    .map(({ value, title }) => ({ value, label: `Up to ${title.toLowerCase()}` }));
  const measure = policy && (
    <Button
      size="xs"
      variant="default"
      loading={costs.isPending}
      onClick={() => costs.mutate({ params: { path: { name: policy } } })}
    >
      Measure on recent traffic
    </Button>
  );
  return (
    <Panel
      title="Strictness"
      about={costs.isPending && "The first time, this can take a minute."}
      action={measure}
    >
      <Failure error={costs.error} />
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

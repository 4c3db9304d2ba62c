import { TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { Editable } from "@/draft/DraftForm";
import { optional, Rows, Words } from "@/draft/fields";
import { Panel } from "@/parts/Page";
import type { Tab } from "./form";

const FRESH = { rules: [], tags: [], methods: [], targets: [] };
const THIRD = { flex: "1 0 30%", miw: 0 };

export function Exclusions({ form }: Tab): ReactNode {
  return (
    <Editable>
      <Panel
        title="Exclusions"
        about="Each takes rules off some requests, or off some of their fields. What is left empty does not narrow it."
      >
        <Rows
          form={form}
          path="exclusions"
          noun="exclusion"
          fresh={FRESH}
          empty="There is none. The easiest way to one is “This is a false positive”, on an event."
        >
          {(item) => {
            const [rules, comment] = [
              form.getInputProps(`${item}.rules`),
              form.getInputProps(`${item}.comment`),
            ];
            return (
              <>
                <Words
                  {...THIRD}
                  label="Rules"
                  placeholder="942100 or 942000-942999"
                  {...rules}
                  value={(rules.value as unknown[]).map(String)}
                />
                <Words {...THIRD} label="Tags" {...form.getInputProps(`${item}.tags`)} />
                <Words
                  {...THIRD}
                  label="Targets"
                  splitChars={[",", "\t", "\n"]}
                  placeholder="ARGS:comment"
                  {...form.getInputProps(`${item}.targets`)}
                />
                <TextInput
                  {...THIRD}
                  label="Path"
                  placeholder="/reviews/*"
                  {...optional(form, `${item}.path`)}
                />
                <Words {...THIRD} label="Methods" {...form.getInputProps(`${item}.methods`)} />
                <TextInput {...THIRD} label="Why" {...comment} value={comment.value ?? ""} />
              </>
            );
          }}
        </Rows>
      </Panel>
    </Editable>
  );
}

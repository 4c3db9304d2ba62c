import { type Diagnostic, linter, lintGutter } from "@codemirror/lint";
import { EditorView } from "@codemirror/view";
import { Stack } from "@mantine/core";
import CodeMirror from "@uiw/react-codemirror";
import { type ReactNode, useMemo, useState } from "react";
import { answer, client } from "@/api/client";
import type { Schema } from "@/api/types";
import { Notice } from "@/parts/Notice";
import { Empty, Panel } from "@/parts/Page";
import { useMayEdit } from "@/session/identity";
import type { Tab } from "./form";
import { seclang } from "./seclang";

const EXAMPLE = `SecRule REQUEST_FILENAME "@beginsWith /internal" "id:1000,phase:1,deny,log,msg:'Not from outside'"`;
const SETUP = {
  foldGutter: false,
  autocompletion: false,
  highlightActiveLine: false,
  highlightActiveLineGutter: false,
  drawSelection: false,
  closeBrackets: false,
  syntaxHighlighting: false,
};

/** From the fault's place to the end of its word. */
function diagnostic(
  { state: { doc } }: EditorView,
  { line = 1, column, problem }: Schema<"Invalid">,
): Diagnostic {
  const { from: start, text } = doc.line(Math.min(line ?? 1, doc.lines));
  const offset = Math.min([...text].slice(0, (column ?? 1) - 1).join("").length, text.length);
  const length = /^.?[\w@]*/.exec(text.slice(offset))?.[0].length ?? 0;
  return { from: start + offset, to: start + offset + length, severity: "error", message: problem };
}

interface Props extends Tab {
  field: "rules_before" | "rules_after";
  title: string;
  about: string;
}

function Editor({ form, field, title, about }: Props): ReactNode {
  const mayEdit = useMayEdit();
  const [fault, setFault] = useState<Schema<"Invalid"> | null>();
  const extensions = useMemo(() => {
    async function check(view: EditorView): Promise<Diagnostic[]> {
      // If Weir cannot be asked, applying the change checks the rules all the same.
      const found = await answer(
        client.POST("/api/v1/seclang/check", { body: { text: view.state.doc.toString() } }),
      ).catch(() => null);
      setFault(found?.error);
      return found?.error ? [diagnostic(view, found.error)] : [];
    }
    const checks = mayEdit ? [linter(check, { delay: 400 }), lintGutter()] : [];
    return [seclang, checks, EditorView.contentAttributes.of({ "aria-label": title, tabindex: "0" })];
  }, [mayEdit, title]);

  return (
    <Panel title={title} about={about}>
      <CodeMirror
        value={form.values[field]}
        onChange={(text) => form.setFieldValue(field, text)}
        extensions={extensions}
        readOnly={!mayEdit}
        placeholder={EXAMPLE}
        minHeight="150px"
        theme="none"
        indentWithTab={false}
        basicSetup={SETUP}
      />
      {fault && (
        <Notice tone="bad">
          Line {fault.line}, column {fault.column}: {fault.problem}
        </Notice>
      )}
    </Panel>
  );
}

export function CustomRules({ form }: Tab): ReactNode {
  const { rule_file } = form.values;
  if (rule_file)
    return (
      <Empty title="This policy has a rule file">Its rules are edited in {rule_file}, on the machine.</Empty>
    );
  return (
    <Stack>
      <Editor
        form={form}
        field="rules_before"
        title="Before the rule set"
        about="SecLang. For rules of your own, and for ctl actions."
      />
      <Editor
        form={form}
        field="rules_after"
        title="After the rule set"
        about="For directives that change its rules, such as SecRuleUpdateTargetById."
      />
    </Stack>
  );
}

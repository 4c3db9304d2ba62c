import { Button, Group, NativeSelect, SimpleGrid, Text, Textarea } from "@mantine/core";
import { getHotkeyHandler } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { answer, client } from "@/api/client";
import type { Config, Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { micros } from "@/format";
import { CAUSES } from "@/parts/choices";
import { Loaded } from "@/parts/Loaded";
import { Matches } from "@/parts/Matches";
import { Failure, Notice } from "@/parts/Notice";
import { Empty, Page, Panel } from "@/parts/Page";
import { Scores } from "@/parts/Scores";
import { parseCurl } from "./curl";
import { parseRaw } from "./request";

const EXAMPLE = "curl 'https://shop.example/search' --data-urlencode \"q=1' OR '1'='1\"";

async function test(name: string, pasted: string): Promise<Schema<"TestResult">> {
  const text = pasted.trimStart().replace(/^\$ /, "");
  const request = /^curl(\.exe)?\s/.test(text) ? parseCurl(text) : parseRaw(text);
  const body = request as unknown as Record<string, never>;
  return answer(client.POST("/api/v1/policies/{name}/test", { params: { path: { name } }, body }));
}

function Verdict({
  result: { blocked, cause, status, score, matches, attack_score, lifted, micros: spent },
}: {
  result: Schema<"TestResult">;
}): ReactNode {
  const verdict = blocked ? `Blocked with ${status ?? 403}` : cause ? "Detected, and passed on" : "Passes";
  return (
    <>
      <div role="status">
        <Notice tone={cause ? "warn" : "good"}>
          <b>{verdict}.</b> {cause && `${CAUSES[cause]}.`} It scores {score}, and takes {micros(spent)}{" "}
          without any cache.
        </Notice>
      </div>
      <Scores title={lifted ? "Its block is lifted by the attack score" : "Attack score"} of={attack_score} />
      <Matches matches={matches} />
    </>
  );
}

function Bench({ policies }: { policies: NonNullable<Config["policies"]> }): ReactNode {
  const [policy, setPolicy] = useState(Object.keys(policies)[0] ?? "");
  const [text, setText] = useState(EXAMPLE);
  const trial = useMutation({ mutationFn: () => test(policy, text) });
  return (
    <SimpleGrid cols={2}>
      <Panel title="Request">
        <Textarea
          label="A raw request, or a curl command"
          rows={14}
          resize="vertical"
          spellCheck={false}
          classNames={{ input: "mono" }}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={getHotkeyHandler([["mod+Enter", () => trial.mutate()]])}
        />
        <Group justify="space-between" align="end">
          <NativeSelect
            label="Policy, as it is in force"
            data={Object.entries(policies).map(([value, { mode }]) => ({
              value,
              label: mode === "off" ? `${value} (off)` : value,
            }))}
            value={policy}
            onChange={(event) => setPolicy(event.target.value)}
          />
          <Button loading={trial.isPending} onClick={() => trial.mutate()}>
            Test
          </Button>
        </Group>
      </Panel>
      <Panel title="Verdict">
        <Failure error={trial.error} />
        {trial.data ? (
          <Verdict result={trial.data} />
        ) : (
          !trial.error && <Text c="dimmed">Press Test, or Ctrl+Enter.</Text>
        )}
      </Panel>
    </SimpleGrid>
  );
}

export default function Tester(): ReactNode {
  return (
    <Page
      title="Request tester"
      about="See what a policy makes of a request. It goes nowhere, and makes no event."
    >
      <Loaded query={useDraft().inForce}>
        {({ policies = {} }) =>
          Object.keys(policies).length > 0 ? (
            <Bench policies={policies} />
          ) : (
            <Empty title="There is no policy yet">Add one under Policies.</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

import { Anchor, Button, Group, Modal, Stack, Text, TextInput } from "@mantine/core";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "react-router-dom";
import { answer, client } from "@/api/client";
import { useStatus } from "@/api/status";
import type { Schema } from "@/api/types";
import { plural } from "@/format";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Tag } from "@/parts/Notice";
import { eventsLink } from "@/parts/scope";
import type { Tab } from "./form";

type Rule = Schema<"RuleInfo">;

/** Those of the policy if it is in force; or else of the rule set that the form names. */
export function useRules({ form, name }: Tab): UseQueryResult<Schema<"RuleList">> {
  const revision = useStatus().data?.revision.number;
  const { rule_set } = form.values;
  const isSwitched = form.isDirty("rule_set");
  async function read(): Promise<Schema<"RuleList">> {
    const own =
      name &&
      !isSwitched &&
      (await answer(client.GET("/api/v1/policies/{name}/rules", { params: { path: { name } } })).catch(
        () => null,
      ));
    return own && own.rules.length > 0
      ? own
      : answer(client.GET("/api/v1/rule-sets/{name}/rules", { params: { path: { name: rule_set } } }));
  }
  return useQuery({ queryKey: ["rules", name, rule_set, revision], queryFn: read });
}

export function RuleBrowser({ form, name }: Tab): ReactNode {
  const [words, setWords] = useState("");
  const [shown, show] = useState<Rule | null>(null);
  const { blocking_paranoia: blocking, detection_paranoia: detection, mode, rule_file } = form.values;
  function use({ paranoia_level: level }: Rule): ReactNode {
    if (level == null || rule_file || mode === "off") return null;
    if (level <= blocking) return <Tag tone="good">in force</Tag>;
    return level <= (detection ?? 0) ? <Tag tone="warn">logs</Tag> : <Tag tone="quiet">left out</Tag>;
  }
  const columns: Column<Rule>[] = [
    {
      title: "Id",
      width: 90,
      order: (rule) => rule.id,
      cell: (rule) => (
        <Anchor component="button" type="button" inherit onClick={() => show(rule)}>
          {rule.id}
        </Anchor>
      ),
    },
    { title: "Message", isCut: true, cell: (rule) => rule.message ?? "" },
    {
      title: "Paranoia",
      width: 90,
      isNumber: true,
      order: (rule) => rule.paranoia_level ?? 0,
      cell: (rule) => rule.paranoia_level,
    },
    {
      title: "Score",
      width: 70,
      isNumber: true,
      order: (rule) => rule.score,
      cell: (rule) => rule.score || "",
    },
    { title: "Here", width: 90, cell: use },
  ];
  const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
  // Rules without a message only steer others, so they are shown only to those who search.
  const fits = (rule: Rule) =>
    wanted.length > 0 ? wanted.every((word) => rule.text.toLowerCase().includes(word)) : rule.message;

  return (
    <Loaded query={useRules({ form, name })}>
      {({ rules }) => {
        const found = rules.filter(fits);
        return (
          <Stack>
            <Group>
              <TextInput
                type="search"
                aria-label="Search the rules"
                placeholder="An id, a tag or any text"
                w={340}
                leftSection={<Search size={16} />}
                value={words}
                onChange={(event) => setWords(event.target.value)}
                onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
              />
              <Text c="dimmed" role="status">
                {plural(found.length, "rule")}
              </Text>
            </Group>
            <DataTable
              key={words}
              label="Rules"
              rows={found}
              columns={columns}
              id={(rule) => rule.id}
              pageSize={15}
            />
            <Modal
              opened={shown !== null}
              onClose={() => show(null)}
              size="xl"
              title={`Rule ${shown?.id ?? ""}`}
            >
              {shown && (
                <Stack>
                  <Text c="dimmed">
                    {shown.file}, line {shown.line}, phase {shown.phase}
                  </Text>
                  <pre className="listing">{shown.text}</pre>
                  <Group justify="end">
                    <Button component={Link} variant="default" to={eventsLink({ rule: String(shown.id) })}>
                      Its events
                    </Button>
                  </Group>
                </Stack>
              )}
            </Modal>
          </Stack>
        );
      }}
    </Loaded>
  );
}

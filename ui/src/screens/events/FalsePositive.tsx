import { Button, Group, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { useAction } from "@/api/action";
import { answer, api, client, COSTLY } from "@/api/client";
import type { Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { same } from "@/draft/merge";
import { list } from "@/format";
import { Effects } from "@/parts/Effects";
import { Loaded } from "@/parts/Loaded";
import { Failure, Notice, Warnings } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import { useMayEdit } from "@/session/identity";

function Remedy({ id, proposal }: { id: string; proposal: Schema<"EventProposal"> }): ReactNode {
  const { policy, exclusions, explanation, remedy } = proposal;
  const [{ pending, edit }, mayEdit] = [useDraft(), useMayEdit()];
  const params = { path: { name: policy }, query: { comment: `let event ${id} pass` } };
  const apply = useAction(() =>
    answer(client.POST("/api/v1/policies/{name}/exclusions", { params, body: { exclusions } })),
  );
  // With a pending change, the user expects to review all edits together.
  const add = useAction(() =>
    edit(({ policies }) => {
      const own = policies?.[policy];
      if (!own) throw new Error(`Your pending change removes the policy ${policy}.`);
      const others = own.exclusions?.filter((known) => !exclusions.some((it) => same(it, known))) ?? [];
      own.exclusions = [...others, ...exclusions];
    }),
  );
  const action = pending ? add : apply;

  if (remedy !== "exclusions")
    return <Notice tone={remedy === "not_needed" ? "good" : "warn"}>{explanation}</Notice>;
  if (add.isSuccess) return <Notice tone="good">The exclusion is added to your pending change.</Notice>;
  if (apply.data)
    return <Notice tone="good">The exclusion is in force, as revision {apply.data.revision.number}.</Notice>;
  return (
    <>
      {exclusions.map(({ rules, targets, methods, path }, index) => (
        <div key={index} className="listing">
          Take <b>{list(rules)}</b> off <b>{list(targets, "the whole request")}</b> for{" "}
          <b>
            {list(methods)} {path}
          </b>
        </div>
      ))}
      <Text>{explanation} All else in such a request is still inspected.</Text>
      <Warnings of={proposal.warnings} />
      <Effects sites={proposal.preview} />
      <Failure error={action.error} />
      <Group justify="space-between" wrap="nowrap">
        <Text c="dimmed">
          {mayEdit
            ? "Weir cannot tell a false positive from an attack. Read the request first."
            : "An operator can apply this."}
        </Text>
        {mayEdit && (
          <Button flex="none" loading={action.isPending} onClick={() => action.mutate()}>
            {pending ? "Add to the pending change" : "Apply the exclusion"}
          </Button>
        )}
      </Group>
    </>
  );
}

/** The narrowest exclusion that lets an event's request pass, with its preview. */
export function FalsePositive({ id }: { id: string }): ReactNode {
  const proposal = api.useQuery("get", "/api/v1/events/{id}/proposal", { params: { path: { id } } }, COSTLY);
  return (
    <Panel title="Proposed exclusion">
      <Loaded query={proposal} waiting="Replaying recent traffic…">
        {(proposal) => <Remedy id={id} proposal={proposal} />}
      </Loaded>
    </Panel>
  );
}

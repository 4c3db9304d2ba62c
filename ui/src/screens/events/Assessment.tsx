import { Switch } from "@mantine/core";
import type { ReactNode } from "react";
import { useAction } from "@/api/action";
import { answer, api, client } from "@/api/client";
import type { Event } from "@/api/types";
import { Failure, Notice } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import { Scores } from "@/parts/Scores";
import { useMayEdit } from "@/session/identity";

const MARKS = "/api/v1/events/{id}/marks";

/** An event's attack scores, and the operator's own opinion. */
export function Assessment({ event }: { event: Event }): ReactNode {
  const [request, mayEdit] = [{ params: { path: { id: event.id } } }, useMayEdit()];
  const marks = api.useQuery("get", MARKS, request).data?.marks;
  const mark = useAction(async (isWanted: boolean) => {
    await (isWanted ? answer(client.PUT(MARKS, request)) : answer(client.DELETE(MARKS, request)));
  });
  return (
    <Panel title="Attack score" about="From 1, surely malicious, to 99, surely clean.">
      <Scores title="Score" of={event.attack_score} />
      <Scores title="In shadow" of={event.shadow_score} />
      {event.lifted && (
        <Notice tone="warn">
          The rules blocked this request. The model found their matches clean, and lifted that.
        </Notice>
      )}
      <Switch
        label="Mark as a false positive, for retraining"
        checked={mark.isPending ? mark.variables : Boolean(marks?.length)}
        disabled={!mayEdit || !marks}
        onChange={(change) => mark.mutate(change.target.checked)}
      />
      <Failure error={mark.error} />
    </Panel>
  );
}

import { Button, Group } from "@mantine/core";
import { useForceUpdate, useInterval } from "@mantine/hooks";
import type { ReactNode } from "react";
import { Link, useMatch } from "react-router-dom";
import { useAction } from "@/api/action";
import { client } from "@/api/client";
import { now, useStatus } from "@/api/status";
import { ifMatch, useDraft } from "@/draft/draft";
import { Failure, Notice } from "@/parts/Notice";
import { useMayEdit } from "@/session/identity";

function Countdown({ deadline }: { deadline: string }): ReactNode {
  useInterval(useForceUpdate(), 1000, { autoInvoke: true });
  const seconds = Math.max(0, Math.ceil((Date.parse(deadline) - now()) / 1000));
  return (
    <b role="timer" className="figure">
      {Math.floor(seconds / 60)}:{String(seconds % 60).padStart(2, "0")}
    </b>
  );
}

function Trial({
  number,
  deadline,
  fallback,
}: {
  number: number;
  deadline: string;
  fallback: number;
}): ReactNode {
  const params = { header: ifMatch(number) };
  const keep = useAction(
    () => client.POST("/api/v1/config/confirm", { params }),
    `Revision ${number} stays.`,
  );
  const revert = useAction(
    () => client.POST("/api/v1/config/rollback", { params }),
    "The change is reverted.",
  );
  const buttons = (
    <Group gap="xs" wrap="nowrap">
      <Button size="xs" variant="default" loading={revert.isPending} onClick={() => revert.mutate()}>
        Revert now
      </Button>
      <Button size="xs" loading={keep.isPending} onClick={() => keep.mutate()}>
        Confirm
      </Button>
    </Group>
  );
  return (
    <>
      <Notice tone="warn" action={useMayEdit() && buttons}>
        Revision {number} is on trial. Unless it is confirmed, revision {fallback} returns in{" "}
        <Countdown deadline={deadline} />.
      </Notice>
      <Failure error={keep.error ?? revert.error} />
    </>
  );
}

/** What the user must know on every screen. */
export function Banners(): ReactNode {
  const { data: status, error } = useStatus();
  const { pending } = useDraft();
  const isReviewing = useMatch("/changes");
  const review = (
    <Button size="xs" component={Link} to="/changes">
      Review and apply
    </Button>
  );
  return (
    <>
      {error && (
        <Notice tone="bad">
          {error.message} What you see may be out of date. Sites are served without this console.
        </Notice>
      )}
      {status?.is_served === false && (
        <Notice tone="bad">
          Revision {status.revision.number} is not served whole. The alarms on the dashboard say why.
        </Notice>
      )}
      {status?.revision.unconfirmed && (
        <Trial number={status.revision.number} {...status.revision.unconfirmed} />
      )}
      {pending && !isReviewing && (
        <Notice tone="info" action={review}>
          You have changes that are not in force yet.
        </Notice>
      )}
    </>
  );
}

import { type ReactNode, useState } from "react";
import { useStatus } from "@/api/status";
import type { Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { Notice, Warnings } from "@/parts/Notice";
import { Page } from "@/parts/Page";
import { History } from "./History";
import { Pending } from "./Pending";

export default function Changes(): ReactNode {
  const { pending } = useDraft();
  const [outcome, setOutcome] = useState<Schema<"Outcome">>();
  const inForce = useStatus().data?.revision.number ?? 0;
  const applied = outcome && outcome.revision.number >= inForce ? outcome : undefined;
  return (
    <Page title="Changes" about="Every configuration that has been in force, and the one that is to be.">
      {pending && <Pending pending={pending} onApplied={setOutcome} />}
      {!pending && !applied && (
        <Notice tone="quiet">
          Nothing is pending. Edits to sites, policies and settings gather here for review.
        </Notice>
      )}
      {applied && (
        <div role="status">
          <Notice tone="good">Revision {applied.revision.number} is in force.</Notice>
        </div>
      )}
      <Warnings of={applied?.warnings} />
      <History />
    </Page>
  );
}

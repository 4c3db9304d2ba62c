import { SimpleGrid, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { count, list, time } from "@/format";
import { Notice } from "@/parts/Notice";
import { Panel, Stat } from "@/parts/Page";

export function Verification({
  verifier,
  site,
}: {
  verifier: Schema<"VerifierStatus"> | null | undefined;
  site: string;
}): ReactNode {
  const counts = verifier?.sites[site];
  if (!verifier || !counts) {
    return (
      <Panel title="Verification">
        <Text c="dimmed">No verifier reports on this site. Its share of a processor is under Settings.</Text>
      </Panel>
    );
  }
  const reasons = (counts: Record<string, number>) =>
    list(
      Object.keys(counts).map((name) => name.replaceAll("_", " ")),
      "none",
    );
  const skipped = Object.values(counts.skipped).reduce((sum, part) => sum + part, 0);
  return (
    <Panel
      title="Verification"
      about={`Live requests that libmodsecurity ${verifier.libmodsecurity} has judged too, since ${time(verifier.since)}.`}
    >
      <SimpleGrid cols={4}>
        <Stat title="Agreed" about="the same verdict and rules">
          {count(counts.agreed)}
        </Stat>
        <Stat title="Named deviations" about={reasons(counts.deviations)}>
          {count(counts.explained)}
        </Stat>
        <Stat title="Unexplained" about="each raises an alarm">
          {count(counts.unexplained)}
        </Stat>
        <Stat title="Skipped" about={reasons(counts.skipped)}>
          {count(skipped)}
        </Stat>
      </SimpleGrid>
      {counts.why_not_verified && <Notice tone="quiet">Not verified: {counts.why_not_verified}.</Notice>}
      {verifier.alarms
        .filter((alarm) => alarm.site === site)
        .map((alarm) => (
          <Notice key={alarm.time} tone="warn">
            {alarm.message}
          </Notice>
        ))}
    </Panel>
  );
}

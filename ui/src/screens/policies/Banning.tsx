import { Group, NumberInput, Switch } from "@mantine/core";
import type { ReactNode } from "react";
import { Panel } from "@/parts/Page";
import type { Tab } from "./form";

const OFFENCES = [
  { key: "blocked", label: "Ban for blocked requests", usual: { requests: 20, seconds: 60 } },
  { key: "rate", label: "Ban for too many requests", usual: { requests: 6000, seconds: 60 } },
] as const;

export function Banning({ form }: Tab): ReactNode {
  const { ban } = form.values;
  const number = (label: string, path: string) => (
    <NumberInput label={label} required w={190} {...form.getInputProps(`ban.${path}`)} />
  );
  return (
    <Panel title="Bans" about="A banned client is kept from all sites. Each further ban lasts twice as long.">
      {OFFENCES.map(({ key, label, usual }) => (
        <Group key={key} role="group" aria-label={label} align="end">
          <Switch
            label={label}
            w={240}
            mb={8}
            checked={Boolean(ban[key])}
            onChange={(event) => form.setFieldValue(`ban.${key}`, event.target.checked ? usual : null)}
          />
          {ban[key] && (
            <>
              {number("More than", `${key}.requests`)}
              {number("Within seconds", `${key}.seconds`)}
            </>
          )}
        </Group>
      ))}
      {(ban.blocked ?? ban.rate) && (
        <Group>
          {number("First ban, in seconds", "seconds")}
          {number("Longest ban, in seconds", "longest_seconds")}
        </Group>
      )}
    </Panel>
  );
}

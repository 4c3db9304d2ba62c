import { Group, Radio, SimpleGrid, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { micros } from "@/format";

export interface Level {
  value: string;
  title: string;
  about: string;
  rules?: { kept: number; removed: number };
  cost?: Schema<"RulesCost">;
}

function Figures({ rules, cost }: Level): ReactNode {
  return (
    <Text component="div" mt="auto" pt="xs" fz={13}>
      {rules && (
        <div>
          <b>{rules.kept}</b> rules, {rules.removed} left out
        </div>
      )}
      {cost?.requests === 0 && <div>No traffic to measure on</div>}
      {cost?.micros != null && (
        <>
          <div>
            <b>{micros(cost.micros)}</b> a request
          </div>
          <div>
            <b>{cost.blocked}</b> of {cost.requests} blocked
          </div>
        </>
      )}
    </Text>
  );
}

interface Props {
  label: string;
  levels: Level[];
  value: string;
  onChange: (value: string) => void;
}

/** A choice among levels, side by side. */
export function Levels({ label, levels, value, onChange }: Props): ReactNode {
  return (
    <Radio.Group label={label} value={value} onChange={onChange}>
      <SimpleGrid cols={levels.length} mt={6} spacing="sm">
        {levels.map((level) => (
          <label key={level.value} className="panel choice">
            <Group gap="xs" mb={4}>
              <Radio value={level.value} />
              <Text fw={600}>{level.title}</Text>
            </Group>
            <Text c="dimmed" size="xs">
              {level.about}
            </Text>
            <Figures {...level} />
          </label>
        ))}
      </SimpleGrid>
    </Radio.Group>
  );
}

import { Group, Radio, SimpleGrid, Text } from "@mantine/core";
import type { ReactNode } from "react";

export interface Level {
  value: string;
  title: string;
  about: string;
  /** What it comes to for this policy. */
  figures?: ReactNode;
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
            <Text mt="auto" pt="xs" className="figure">
              {level.figures}
            </Text>
          </label>
        ))}
      </SimpleGrid>
    </Radio.Group>
  );
}

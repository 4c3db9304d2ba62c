import { Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { Tag } from "./Notice";

/** What one model makes of a request. */
export function Scores({ title, of }: { title: string; of?: Schema<"AttackScore"> | null }): ReactNode {
  if (!of) return null;
  return (
    <Text>
      {title}{" "}
      <Tag tone={of.flagged ? "bad" : "quiet"}>{of.flagged ? `${of.overall}, flagged` : of.overall}</Tag> SQL
      injection {of.sqli}, XSS {of.xss}, command injection {of.rce}{" "}
      <Text span c="dimmed" size="xs">
        model {of.model}
      </Text>
    </Text>
  );
}

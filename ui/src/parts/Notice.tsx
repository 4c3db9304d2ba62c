import { Button, Group } from "@mantine/core";
import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

export type Tone = "good" | "warn" | "bad" | "info" | "quiet";

const ICONS = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, info: Info, quiet: Info };

export function Notice({
  tone,
  action,
  children,
}: {
  tone: Tone;
  action?: ReactNode;
  children: ReactNode;
}): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : undefined}>
      <Group gap="sm" wrap="nowrap">
        <Icon size={18} />
        <div style={{ flex: 1 }}>{children}</div>
        {action}
      </Group>
    </div>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => void }): ReactNode {
  if (!(error instanceof Error)) return null;
  const button = retry && (
    <Button size="xs" variant="default" onClick={() => retry()}>
      Try again
    </Button>
  );
  return (
    <Notice tone="bad" action={button}>
      {error.message}
    </Notice>
  );
}

export function Warnings({ of }: { of: string[] | undefined }): ReactNode {
  return of?.map((warning) => (
    <Notice key={warning} tone="warn">
      {warning}
    </Notice>
  ));
}

export function Tag({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return (
    <span className="tag" data-tone={tone}>
      {children}
    </span>
  );
}

const TONES = {
  blocked: "bad",
  detected: "warn",
  logged: "quiet",
  block: "good",
  detect: "warn",
  off: "quiet",
} as const;

/** An event's action, or a policy's mode. */
export function State({ of }: { of: keyof typeof TONES }): ReactNode {
  return <Tag tone={TONES[of]}>{of}</Tag>;
}

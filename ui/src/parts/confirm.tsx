import { ActionIcon, Button, Group, Stack, Text } from "@mantine/core";
import { modals } from "@mantine/modals";
import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { useAction } from "@/api/action";
import { Failure } from "./Notice";

interface Question {
  question: string;
  detail?: ReactNode;
  verb: string;
  action: () => Promise<unknown>;
  done?: string;
}

function Answers({ detail, verb, action, done }: Question): ReactNode {
  const change = useAction(action, done);
  return (
    <Stack>
      {typeof detail === "string" ? <Text>{detail}</Text> : detail}
      <Failure error={change.error} />
      <Group justify="end">
        <Button variant="default" data-autofocus onClick={() => modals.closeAll()}>
          Cancel
        </Button>
        <Button
          color="red.9"
          loading={change.isPending}
          onClick={() => change.mutate(undefined, { onSuccess: () => modals.closeAll() })}
        >
          {verb}
        </Button>
      </Group>
    </Stack>
  );
}

/** Asks before doing something, and shows a refusal in the same dialog. */
export function confirm(question: Question): void {
  modals.open({
    title: question.question,
    children: <Answers {...question} />,
    size: typeof question.detail === "object" ? "xl" : "md",
  });
}

export function RemoveButton({
  what,
  detail,
  action,
}: { what: string } & Pick<Question, "detail" | "action">): ReactNode {
  return (
    <ActionIcon
      variant="subtle"
      color="gray"
      c="dimmed"
      pos="relative"
      aria-label={`Remove ${what}`}
      onClick={() => confirm({ question: `Remove ${what}?`, verb: "Remove", detail, action })}
    >
      <Trash2 size={16} />
    </ActionIcon>
  );
}

/** A button that opens a form in a dialog. */
export function DialogButton({
  title,
  isMain,
  children,
}: {
  title: string;
  isMain?: boolean;
  children: ReactNode;
}): ReactNode {
  return (
    <Button
      variant={isMain ? "filled" : "default"}
      onClick={() => modals.open({ title, children, size: "lg" })}
    >
      {title}
    </Button>
  );
}

import {
  ActionIcon,
  Group,
  PasswordInput,
  Text,
  Tooltip,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { useForm } from "@mantine/form";
import { modals } from "@mantine/modals";
import { KeyRound, LogOut, type LucideIcon, Moon, Sun } from "lucide-react";
import type { ReactNode } from "react";
import { answer, client, queries, SESSION } from "@/api/client";
import { useDraft } from "@/draft/draft";
import { ActionForm } from "@/parts/ActionForm";
import { confirm } from "@/parts/confirm";
import { checkNewPassword, NEW_PASSWORD } from "@/session/Entrance";
import { useIdentity } from "@/session/identity";

function PasswordForm(): ReactNode {
  const form = useForm({
    initialValues: { current_password: "", password: "", again: "" },
    validate: checkNewPassword,
  });
  async function change({ current_password, password }: typeof form.values): Promise<void> {
    const body = { current_password, password };
    queries.setQueryData(SESSION, await answer(client.PUT("/api/v1/session/password", { body })));
  }
  return (
    <ActionForm
      form={form}
      verb="Change the password"
      action={change}
      done="Your password is changed."
      then={modals.closeAll}
    >
      <PasswordInput
        label="Present password"
        autoComplete="current-password"
        required
        data-autofocus
        {...form.getInputProps("current_password")}
      />
      <PasswordInput label="New password" {...NEW_PASSWORD} {...form.getInputProps("password")} />
      <PasswordInput
        label="The same again"
        autoComplete="new-password"
        required
        {...form.getInputProps("again")}
      />
    </ActionForm>
  );
}

function Tool({
  label,
  icon: Icon,
  onClick,
}: {
  label: string;
  icon: LucideIcon;
  onClick: () => void;
}): ReactNode {
  return (
    <Tooltip label={label}>
      <ActionIcon variant="subtle" color="gray" c="dimmed" aria-label={label} onClick={onClick}>
        <Icon size={16} />
      </ActionIcon>
    </Tooltip>
  );
}

export function Account(): ReactNode {
  const { name, role } = useIdentity();
  const { pending, discard } = useDraft();
  const { setColorScheme } = useMantineColorScheme();
  const isDark = useComputedColorScheme() === "dark";

  async function signOut(): Promise<void> {
    discard();
    await client.DELETE("/api/v1/session");
    // Nothing that was read stays in memory.
    location.assign("/");
  }
  const question = "Sign out, and lose the changes that are not applied?";

  return (
    <Group gap={0} px="xs" pt="xs" wrap="nowrap">
      <div style={{ flex: 1, minWidth: 0 }}>
        <Text fw={600} truncate>
          {name}
        </Text>
        <Text size="xs" c="dimmed">
          {role}
        </Text>
      </div>
      <Tool
        label={isDark ? "Light colours" : "Dark colours"}
        icon={isDark ? Sun : Moon}
        onClick={() => setColorScheme(isDark ? "light" : "dark")}
      />
      <Tool
        label="Change your password"
        icon={KeyRound}
        onClick={() => modals.open({ title: "Your password", children: <PasswordForm /> })}
      />
      <Tool
        label="Sign out"
        icon={LogOut}
        onClick={() => (pending ? confirm({ question, verb: "Sign out", action: signOut }) : void signOut())}
      />
    </Group>
  );
}

import { Group, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { type ReactNode, useId } from "react";
import { Link } from "react-router-dom";

interface Frame {
  title: string;
  /** A line that says what it is for. */
  about?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, about, action, children }: Frame): ReactNode {
  useDocumentTitle(`${title} · Weir`);
  return (
    <Stack>
      <Group justify="space-between" align="start">
        <div>
          <Title size="h3">{title}</Title>
          {about && <Text c="dimmed">{about}</Text>}
        </div>
        <Group gap="xs">{action}</Group>
      </Group>
      {children}
    </Stack>
  );
}

export function Panel({ title, about, action, children }: Frame): ReactNode {
  const id = useId();
  return (
    <Stack component="section" className="panel" gap="sm" aria-labelledby={id}>
      <Group justify="space-between" align="start" wrap="nowrap">
        <div>
          <Title order={2} size="h5" id={id}>
            {title}
          </Title>
          {about && (
            <Text c="dimmed" size="xs">
              {about}
            </Text>
          )}
        </div>
        {action}
      </Group>
      {children}
    </Stack>
  );
}

/** In place of what is not there yet. The children say what to do next. */
export function Empty({ title, action, children }: Omit<Frame, "about">): ReactNode {
  return (
    <Stack align="center" gap="xs" py={48} className="panel">
      <Text size="md" fw={600}>
        {title}
      </Text>
      {children && (
        <Text c="dimmed" ta="center" maw={520}>
          {children}
        </Text>
      )}
      {action}
    </Stack>
  );
}

/** One figure, which may lead to what is behind it. */
export function Stat({ title, about, to, children }: Frame & { to?: string }): ReactNode {
  const content = (
    <>
      <Text c="dimmed" fw={500}>
        {title}
      </Text>
      <Text fz={26} fw={600} className="figure">
        {children}
      </Text>
      <Text c="dimmed" size="xs">
        {about}
      </Text>
    </>
  );
  return to ? (
    <Link to={to} className="panel plain-link">
      {content}
    </Link>
  ) : (
    <div className="panel">{content}</div>
  );
}

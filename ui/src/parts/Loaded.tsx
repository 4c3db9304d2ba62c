import { Group, Loader, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { Failure } from "./Notice";

export interface Loading<T> {
  data: T | undefined;
  error: unknown;
  refetch: () => unknown;
}

interface Props<T> {
  query: Loading<T>;
  /** What is being waited for, if that can take long. */
  waiting?: string;
  children: (data: T) => ReactNode;
}

/** What a query has brought, or why it has not. */
export function Loaded<T>({ query, waiting = "Loading…", children }: Props<T>): ReactNode {
  if (query.data !== undefined) return children(query.data);
  if (query.error) return <Failure error={query.error} retry={query.refetch} />;
  return (
    <Group justify="center" p="xl" gap="sm" role="status" aria-busy>
      <Loader size="sm" />
      <Text c="dimmed">{waiting}</Text>
    </Group>
  );
}

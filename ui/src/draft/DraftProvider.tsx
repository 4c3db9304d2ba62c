import { useWindowEvent } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { answer, client } from "@/api/client";
import { useStatus } from "@/api/status";
import type { Config } from "@/api/types";
import { DraftContext, type Version } from "./draft";

async function read(): Promise<Version> {
  const { data, response } = await client.GET("/api/v1/config");
  return { config: data as Config, revision: Number(response.headers.get("ETag")?.replace(/\D/g, "")) };
}

export function DraftProvider({ children }: { children: ReactNode }): ReactNode {
  const revision = useStatus().data?.revision.number;
  const inForce = useQuery({
    queryKey: ["config", revision],
    queryFn: read,
    placeholderData: keepPreviousData,
  });
  const [pending, setPending] = useState<Version | null>(null);
  useWindowEvent("beforeunload", (event) => pending && event.preventDefault());

  async function edit(change: (config: Config) => void): Promise<void> {
    const next = structuredClone(pending ?? (await read()));
    change(next.config);
    const { changed } = await answer(client.POST("/api/v1/config/diff", { body: next.config }));
    setPending(changed ? next : null);
  }

  const config = { data: (pending ?? inForce.data)?.config, error: inForce.error, refetch: inForce.refetch };
  return (
    <DraftContext value={{ config, pending, edit, discard: () => setPending(null) }}>{children}</DraftContext>
  );
}

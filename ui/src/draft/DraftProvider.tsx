import { useWindowEvent } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import { answer, client } from "@/api/client";
import { useStatus } from "@/api/status";
import type { Config } from "@/api/types";
import { DraftContext, type Version } from "./draft";
import { merge } from "./merge";

interface Edits {
  base: Version;
  config: Config;
}

/** Keeps what others have applied since the edits were made. */
function onTopOf(newer: Version, { base, config }: Edits): Version {
  if (newer.revision <= base.revision) return { revision: base.revision, config };
  return { revision: newer.revision, config: merge(base.config, config, newer.config) };
}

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
  const [edits, setEdits] = useState<Edits | null>(null);
  const pending = useMemo(() => edits && onTopOf(inForce.data ?? edits.base, edits), [edits, inForce.data]);
  useWindowEvent("beforeunload", (event) => pending && event.preventDefault());

  async function edit(change: (config: Config) => void, seen?: Config): Promise<void> {
    const base = await read();
    const latest = edits ? onTopOf(base, edits).config : base.config;
    const edited = structuredClone(seen ?? latest);
    change(edited);
    const config = seen ? merge(seen, edited, latest) : edited;
    const { changed } = await answer(client.POST("/api/v1/config/diff", { body: config }));
    setEdits(changed ? { base, config } : null);
  }

  const config = { data: (pending ?? inForce.data)?.config, error: inForce.error, refetch: inForce.refetch };
  const draft = {
    config,
    inForce: { ...config, data: inForce.data?.config },
    pending,
    edit,
    discard: () => setEdits(null),
  };
  return <DraftContext value={draft}>{children}</DraftContext>;
}

import { createContext, useContext } from "react";
import type { Config } from "@/api/types";
import type { Loading } from "@/parts/Loaded";

/** A configuration, and the revision that it is or was made from. */
export interface Version {
  revision: number;
  config: Config;
}

/** The edits of all screens gather here, to be reviewed and applied as one change. */
export interface Draft {
  /** With the pending edits. */
  config: Loading<Config>;
  inForce: Loading<Config>;
  pending: Version | null;
  /** Adds an edit, if the API finds the result valid. One that was made from `seen` undoes nothing newer. */
  edit: (change: (config: Config) => void, seen?: Config) => Promise<void>;
  discard: () => void;
}

export const DraftContext = createContext<Draft | null>(null);

export function useDraft(): Draft {
  const draft = useContext(DraftContext);
  if (!draft) throw new Error("useDraft needs a DraftProvider");
  return draft;
}

/** The name of a policy, if it is in force and not only pending. */
export function useNameInForce(name: string | undefined): string | undefined {
  return Object.hasOwn(useDraft().inForce.data?.policies ?? {}, name ?? "") ? name : undefined;
}

export function ifMatch(revision: number): { "If-Match": string } {
  return { "If-Match": `"${revision}"` };
}

/** The table without one of its entries. */
export function without<T>(table: Record<string, T> | undefined, name: string): Record<string, T> {
  return Object.fromEntries(Object.entries(table ?? {}).filter(([key]) => key !== name));
}

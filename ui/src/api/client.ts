import { QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import withQueries from "openapi-react-query";
import type { paths } from "./generated/schema";
import type { Schema } from "./types";

export const SESSION = ["session"];

/** What the API has refused, or why it could not be asked. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly status = 0,
    readonly invalid?: Schema<"Invalid"> | null,
  ) {
    super(message);
  }
}

export const queries = new QueryClient({
  // An appliance is on a closed network, where a browser may think that it is offline.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});

/** A line and a column help only in SecLang. Any others are of JSON that the user has never seen. */
function describe({ detail, invalid }: Partial<Schema<"Problem">>): string | undefined {
  const isInJson =
    invalid?.field &&
    invalid.line &&
    !/\.(rules_before|rules_after|rule_file|rule_set|plugins)/.test(invalid.field);
  return isInJson ? `${invalid.field}: ${invalid.problem}` : detail;
}

/** Throws a Problem for anything but success. */
export const client = createClient<paths>();
client.use({
  async onRequest({ request }) {
    if (request.method === "GET") return;
    // Another tab may have begun a new session, with a new token.
    const session = await fetch("/api/v1/session").catch(() => null);
    if (!session?.ok) return;
    const identity = (await session.json()) as Schema<"Identity">;
    queries.setQueryData(SESSION, identity);
    request.headers.set("X-CSRF-Token", identity.csrf_token ?? "");
  },
  async onResponse({ response }) {
    if (response.ok) return;
    if (response.status === 401) queries.setQueryData(SESSION, null);
    const problem = (await response.json().catch(() => ({}))) as Partial<Schema<"Problem">>;
    throw new Problem(
      describe(problem) ?? `Weir answered ${response.status}.`,
      response.status,
      problem.invalid,
    );
  },
  onError: ({ request }) => (request.signal.aborted ? undefined : new Problem("Weir cannot be reached.")),
});

export const api = withQueries(client);

/** The body of a response. */
export async function answer<T>(call: Promise<{ data?: T }>): Promise<T> {
  return (await call).data as T;
}

/** The options that send a file as it is. */
export function upload(file: Blob): { body: string; bodySerializer: () => Blob; headers: HeadersInit } {
  return { body: "", bodySerializer: () => file, headers: { "Content-Type": "application/octet-stream" } };
}

/** Marks an answer that takes long, and so is not asked for again by itself. */
export const COSTLY = { staleTime: Infinity, gcTime: 0, meta: { costly: true } };

/** Reads again all that is on the screen, after a change. */
export function refresh(): Promise<void> {
  return queries.invalidateQueries({ predicate: (query) => !query.meta?.costly });
}

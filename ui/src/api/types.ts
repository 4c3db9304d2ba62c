import type { components, paths } from "./generated/schema";

/** A type of the API, by its name in the OpenAPI document. */
export type Schema<Name extends keyof components["schemas"]> = components["schemas"][Name];

export type Config = Schema<"Config">;
export type Event = Schema<"Event">;
export type Policy = Required<Schema<"Policy">>;
export type EventFilter = NonNullable<paths["/api/v1/events/stream"]["get"]["parameters"]["query"]>;

// Makes the API's types, and the defaults of a new policy, from the OpenAPI document.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import openapi, { astToString } from "openapi-typescript";

const source = new URL("../../mgmt-api/server/openapi.json", import.meta.url);
const folder = new URL("../src/api/generated/", import.meta.url);

const { Policy } = JSON.parse(readFileSync(source, "utf8")).components.schemas;
const defaults = Object.entries(Policy.properties).map(([key, field]) => [key, field.default]);

mkdirSync(folder, { recursive: true });
writeFileSync(
  new URL("schema.ts", folder),
  astToString(await openapi(source, { defaultNonNullable: false })),
);
writeFileSync(
  new URL("defaults.ts", folder),
  `import type { components } from "./schema";
export const POLICY: Required<components["schemas"]["Policy"]> = ${JSON.stringify(Object.fromEntries(defaults))};\n`,
);

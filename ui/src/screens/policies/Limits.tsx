import { NativeSelect, NumberInput, SimpleGrid, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { Editable } from "@/draft/DraftForm";
import { optional, Rows, Words } from "@/draft/fields";
import type { Choices } from "@/parts/choices";
import { Panel } from "@/parts/Page";
import { Banning } from "./Banning";
import type { Tab } from "./form";

const RATE_LIMIT = { requests: 100, seconds: 60, methods: [], per: "client" };
const SCOPES: Choices<Schema<"RateScope">> = [
  { value: "client", label: "Client" },
  { value: "client_and_path", label: "Client and path" },
  { value: "path", label: "Path" },
];
const OVER_LIMIT: Choices<Schema<"OverLimit">> = [
  { value: "reject", label: "Refuse it with 413" },
  { value: "inspect_start", label: "Inspect its start, and pass on the rest" },
];
const SIZES = {
  request_body_bytes: "Request body, in bytes",
  request_fields_bytes: "The same without its files",
  response_body_bytes: "Inspected of a response, in bytes",
  arguments: "Arguments",
  json_depth: "Nesting of JSON",
} satisfies Partial<Record<keyof Schema<"Limits">, string>>;

export function Limits({ form }: Tab): ReactNode {
  return (
    <Editable>
      <Panel title="Addresses and countries">
        <SimpleGrid cols={2}>
          <Words
            label="Denied addresses"
            description="Addresses or networks, such as 192.0.2.0/24."
            {...form.getInputProps("deny_addresses")}
          />
          <Words
            label="Exempt addresses"
            description="No ban, list or rate limit applies to these. The rules still do."
            {...form.getInputProps("allow_addresses")}
          />
          <Words
            label="Denied countries"
            description="Codes such as AT. They need a database, under Rule sets."
            {...form.getInputProps("deny_countries")}
          />
          <Words
            label="Allowed countries"
            description="With any, every other known country is denied."
            {...form.getInputProps("allow_countries")}
          />
        </SimpleGrid>
      </Panel>
      <Panel title="Rate limits" about="A request over a limit gets 429.">
        <Rows
          form={form}
          path="rate_limits"
          noun="rate limit"
          fresh={RATE_LIMIT}
          empty="There is none. A sign-in form is a good place for the first."
        >
          {(item) => (
            <>
              <NumberInput label="Requests" required w={90} {...form.getInputProps(`${item}.requests`)} />
              <NumberInput label="In seconds" required w={96} {...form.getInputProps(`${item}.seconds`)} />
              <NativeSelect label="For each" data={SCOPES} {...form.getInputProps(`${item}.per`)} />
              <TextInput label="Path" placeholder="All" flex={1} {...optional(form, `${item}.path`)} />
              <Words label="Methods" w={130} {...form.getInputProps(`${item}.methods`)} />
            </>
          )}
        </Rows>
      </Panel>
      <Banning form={form} />
      {!form.values.rule_file && (
        <Panel title="Sizes">
          <SimpleGrid cols={3}>
            {Object.entries(SIZES).map(([key, label]) => (
              <NumberInput
                key={key}
                label={label}
                thousandSeparator=","
                required
                {...form.getInputProps(`limits.${key}`)}
              />
            ))}
            <NativeSelect
              label="A longer request body"
              data={OVER_LIMIT}
              {...form.getInputProps("limits.over_limit")}
            />
          </SimpleGrid>
        </Panel>
      )}
    </Editable>
  );
}

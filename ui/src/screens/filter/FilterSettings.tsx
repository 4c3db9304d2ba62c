import { NativeSelect, NumberInput, SimpleGrid } from "@mantine/core";
import { useForm } from "@mantine/form";
import type { ReactNode } from "react";
import { api } from "@/api/client";
import type { Config, Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { DraftForm, Editable } from "@/draft/DraftForm";
import { optional, Words } from "@/draft/fields";
import type { Choices } from "@/parts/choices";
import { Loaded } from "@/parts/Loaded";
import { Page, Panel } from "@/parts/Page";

type Values = Omit<Schema<"FilterSettings">, "management_ports"> & { management_ports: string[] };

const MODES: Choices<Schema<"FilterMode">> = [
  { value: "block", label: "Drop bad packets, and enforce bans" },
  { value: "detect", label: "Only count them" },
];

const read = ({ filter }: Config): Values => ({
  ...filter,
  management_ports: filter?.management_ports?.map(String) ?? [],
});

function save(config: Config, values: Values): void {
  config.filter = { ...values, management_ports: values.management_ports.map(Number) };
}

function Form({ config }: { config: Config }): ReactNode {
  const form = useForm({
    initialValues: read(config),
    validate: {
      management_ports: (ports) => (ports.every((it) => /^\d+$/.test(it)) ? null : "Give numbers."),
    },
  });
  const lists = api.useQuery("get", "/api/v1/address-lists").data?.lists.map((it) => it.name);
  const words = (path: keyof Values, label: string, description: string, data?: string[]) => (
    <Words label={label} description={description} data={data} {...form.getInputProps(path)} />
  );
  return (
    <DraftForm form={form} prefix="filter." read={read} save={save}>
      <Editable>
        <Panel title="General">
          <SimpleGrid cols={2}>
            <NativeSelect
              label="Mode"
              description="For all outside interfaces."
              data={MODES}
              {...form.getInputProps("mode")}
            />
            {words(
              "management_ports",
              "Management ports",
              "TCP ports that always pass, as the console's does.",
            )}
          </SimpleGrid>
        </Panel>
        <Panel title="Addresses and countries" about="Origins and trusted proxies are always allowed.">
          <SimpleGrid cols={2}>
            {words("deny_addresses", "Denied addresses", "Addresses or networks, such as 192.0.2.0/24.")}
            {words("allow_addresses", "Allowed addresses", "These are never banned, denied or limited.")}
            {words("deny_lists", "Denied lists", "The names of uploaded lists.", lists)}
            {words("allow_lists", "Allowed lists", "The names of uploaded lists.", lists)}
            {words(
              "deny_countries",
              "Denied countries",
              "Codes such as AT. They need a database, under Rule sets.",
            )}
            {words("allow_countries", "Allowed countries", "With any, every other known country is denied.")}
          </SimpleGrid>
        </Panel>
        <Panel
          title="Limits for each source"
          about="An IPv4 address or an IPv6 /64. Many people may share one."
        >
          <SimpleGrid cols={2}>
            <NumberInput
              label="New connections a second"
              placeholder="No limit"
              {...optional(form, "syns_per_second")}
            />
            <NumberInput
              label="Packets a second"
              placeholder="No limit"
              {...optional(form, "packets_per_second")}
            />
          </SimpleGrid>
        </Panel>
      </Editable>
    </DraftForm>
  );
}

export default function FilterSettings(): ReactNode {
  return (
    <Page title="Filter settings" about="They apply to packets, whichever site those are for.">
      <Loaded query={useDraft().config}>{(config) => <Form config={config} />}</Loaded>
    </Page>
  );
}

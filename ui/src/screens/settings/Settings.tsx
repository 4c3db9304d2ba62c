import { NativeSelect, NumberInput, SimpleGrid, Textarea, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import type { ReactNode } from "react";
import { useStatus } from "@/api/status";
import type { Config, Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { DraftForm, Editable } from "@/draft/DraftForm";
import { optional, Rows, Words } from "@/draft/fields";
import { Loaded } from "@/parts/Loaded";
import { Page, Panel } from "@/parts/Page";

type Values = Pick<Config, "workers" | "learner" | "events"> & { acme: Schema<"Acme"> };

const COLLECTOR = { address: "", transport: "udp", format: "json" };

function save(config: Config, values: Values): void {
  Object.assign(config, values, { acme: Object.values(values.acme).some(Boolean) ? values.acme : null });
}

function read({ workers, learner, events, acme }: Config): Values {
  return { workers, learner, events, acme: acme ?? { directory: "" } };
}

function Form({ config }: { config: Config }): ReactNode {
  const form = useForm({ initialValues: read(config) });
  const number = (label: string, path: string) => (
    <NumberInput label={label} required {...form.getInputProps(path)} />
  );
  return (
    <DraftForm form={form} prefix="" read={read} save={save}>
      <Editable>
        <Panel title="Workers and learning">
          <SimpleGrid cols={4}>
            <NumberInput label="Workers" placeholder="One per processor" {...optional(form, "workers")} />
            {number("Window, in seconds", "learner.window_seconds")}
            {number("Result cache, in MB", "learner.cache_megabytes")}
            {number("Verifier, % of a core", "learner.verifier_percent")}
          </SimpleGrid>
        </Panel>
        <Panel title="Events">
          <SimpleGrid cols={2}>
            {number("Kept for days", "events.retention_days")}
            {number("Kept up to MB", "events.retention_megabytes")}
            <Words
              label="More names to mask"
              description="Headers and fields, by a part of their name."
              {...form.getInputProps("events.masked_names")}
            />
            <TextInput
              label="Audit log"
              description="A file's name, for ModSecurity's JSON format."
              placeholder="None"
              {...optional(form, "events.audit_log")}
            />
          </SimpleGrid>
          <Rows
            form={form}
            path="events.syslog"
            noun="syslog collector"
            fresh={COLLECTOR}
            empty="Events go to no syslog collector."
          >
            {(item) => (
              <>
                <TextInput
                  label="Host and port"
                  placeholder="logs.example:514"
                  required
                  {...form.getInputProps(`${item}.address`)}
                />
                <NativeSelect
                  label="Transport"
                  data={["udp", "tcp", "tls"]}
                  {...form.getInputProps(`${item}.transport`)}
                />
                <NativeSelect
                  label="Format"
                  data={["json", "cef"]}
                  {...form.getInputProps(`${item}.format`)}
                />
                <Textarea
                  label="For TLS, the authorities to trust"
                  placeholder="The system's"
                  rows={1}
                  flex={1}
                  {...optional(form, `${item}.trusted_certificates`)}
                />
              </>
            )}
          </Rows>
        </Panel>
        <Panel title="ACME" about="Naming an authority agrees to its terms of service.">
          <SimpleGrid cols={2}>
            <TextInput
              label="Directory"
              placeholder="https://acme-v02.api.letsencrypt.org/directory"
              {...form.getInputProps("acme.directory")}
            />
            <TextInput label="E-mail address for its notices" {...optional(form, "acme.contact")} />
            <Textarea
              label="The authorities to trust for it, in PEM"
              placeholder="The system's"
              {...optional(form, "acme.trusted_certificates")}
            />
          </SimpleGrid>
        </Panel>
      </Editable>
    </DraftForm>
  );
}

export default function Settings(): ReactNode {
  const { data: status } = useStatus();
  return (
    <Page
      title="Settings"
      about={
        status &&
        `Weir ${status.version}, with nginx ${status.nginx} and libmodsecurity ${status.libmodsecurity}.`
      }
    >
      <Loaded query={useDraft().config}>{(config) => <Form config={config} />}</Loaded>
    </Page>
  );
}

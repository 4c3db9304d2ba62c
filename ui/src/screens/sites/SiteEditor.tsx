import { Checkbox, NativeSelect, NumberInput, SimpleGrid, Textarea, TextInput } from "@mantine/core";
import { useForm, type UseFormReturnType } from "@mantine/form";
import type { ReactNode } from "react";
import { useParams } from "react-router-dom";
import { api } from "@/api/client";
import type { Config, Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { DraftForm, Editable } from "@/draft/DraftForm";
import { optional, Rows, Words } from "@/draft/fields";
import type { Choices } from "@/parts/choices";
import { Loaded } from "@/parts/Loaded";
import { Empty, Page, Panel } from "@/parts/Page";

type Values = Schema<"Site"> & { name: string };
type Part = { form: UseFormReturnType<Values> };

const LISTENER = { address: "", tls: false, http2: true, proxy_protocol: false };
const ORIGIN = { url: "", weight: 1, backup: false };
/** No stored certificate can have this name. */
const ACME = "(acme)";
const BALANCING: Choices<Schema<"Balancing">> = [
  { value: "round_robin", label: "In turn" },
  { value: "least_connections", label: "The least busy" },
  { value: "client_hash", label: "The same for each client" },
];

function Tick({ form, path, label }: Part & { path: string; label: string }): ReactNode {
  return <Checkbox label={label} mt={33} {...form.getInputProps(path, { type: "checkbox" })} />;
}

const hasTlsOrigin = ({ origins }: Schema<"Site">): boolean => origins.some(({ url }) => /^https/i.test(url));

function Listeners({ form }: Part): ReactNode {
  const stored = api.useQuery("get", "/api/v1/certificates").data?.certificates.map(({ name }) => name) ?? [];
  const { acme, certificate } = form.values;
  const choose = (choice: string) =>
    form.setValues({ acme: choice === ACME, certificate: choice && choice !== ACME ? choice : null });
  return (
    <Panel title="Listeners" about="Where clients connect. Sites can share one.">
      <Rows form={form} path="listeners" noun="listener" fresh={LISTENER} empty="A site needs one.">
        {(item) => (
          <>
            <TextInput
              label="Address and port"
              placeholder="[::]:443"
              required
              w={230}
              {...form.getInputProps(`${item}.address`)}
            />
            <Tick form={form} path={`${item}.tls`} label="TLS" />
            <Tick form={form} path={`${item}.http2`} label="HTTP/2" />
            <Tick form={form} path={`${item}.proxy_protocol`} label="PROXY protocol" />
          </>
        )}
      </Rows>
      <SimpleGrid cols={2}>
        <NativeSelect
          label="Certificate"
          data={[
            { value: "", label: "None" },
            { value: ACME, label: "From the ACME authority in Settings" },
            ...new Set([...stored, ...(certificate ? [certificate] : [])]),
          ]}
          value={acme ? ACME : (certificate ?? "")}
          error={form.errors.certificate ?? form.errors.acme}
          onChange={(event) => choose(event.target.value)}
        />
        <Tick form={form} path="redirect_to_tls" label="Redirect requests without TLS" />
      </SimpleGrid>
    </Panel>
  );
}

function Origins({ form }: Part): ReactNode {
  return (
    <Panel title="Origins" about="Where the requests that pass go.">
      <Rows form={form} path="origins" noun="origin" fresh={ORIGIN} empty="A site needs one.">
        {(item) => (
          <>
            <TextInput
              label="URL"
              placeholder="http://10.0.0.5:3000"
              required
              w={300}
              {...form.getInputProps(`${item}.url`)}
            />
            <NumberInput label="Weight" required w={90} {...form.getInputProps(`${item}.weight`)} />
            <Tick form={form} path={`${item}.backup`} label="Only if the others fail" />
          </>
        )}
      </Rows>
      <SimpleGrid cols={2}>
        <NativeSelect label="Balancing" data={BALANCING} {...form.getInputProps("balancing")} />
        <NumberInput
          label="Idle connections for each worker"
          required
          {...form.getInputProps("keep_alive")}
        />
        {hasTlsOrigin(form.values) && (
          <>
            <TextInput
              label="The name in their certificates"
              placeholder="The first origin's host"
              {...optional(form, "origin_tls.name")}
            />
            <Textarea
              label="The authorities to trust, in PEM"
              placeholder="The system's"
              {...optional(form, "origin_tls.trusted_certificates")}
            />
          </>
        )}
      </SimpleGrid>
    </Panel>
  );
}

function Form({ config, name }: { config: Config; name?: string }): ReactNode {
  const policies = Object.keys(config.policies ?? {});
  const fresh: Schema<"Site"> = {
    hosts: [],
    listeners: [LISTENER],
    origins: [ORIGIN],
    policy: policies[0] ?? "default",
    redirect_to_tls: false,
    balancing: "round_robin",
    keep_alive: 256,
    origin_tls: {},
    trusted_proxies: [],
  };
  const read = ({ sites }: Config): Values => ({ ...(sites?.[name ?? ""] ?? fresh), name: name ?? "" });
  const form = useForm<Values>({
    initialValues: read(config),
    validate: {
      name: (value) =>
        value !== name && Object.hasOwn(config.sites ?? {}, value) ? "There is a site of this name." : null,
    },
  });
  function save(config: Config, { name, ...site }: Values): void {
    config.sites = { ...config.sites, [name]: hasTlsOrigin(site) ? site : { ...site, origin_tls: {} } };
    config.policies = { [site.policy]: {}, ...config.policies };
  }
  return (
    <DraftForm form={form} prefix={`sites.${form.values.name}.`} read={read} save={save}>
      <Editable>
        <Panel title="Site">
          <SimpleGrid cols={2}>
            <TextInput label="Name" required readOnly={Boolean(name)} {...form.getInputProps("name")} />
            <NativeSelect
              label="Policy"
              data={policies.length > 0 ? policies : [fresh.policy]}
              {...form.getInputProps("policy")}
            />
            <Words
              label="Host names"
              description="Such as *.shop.example. With none, it takes any."
              {...form.getInputProps("hosts")}
            />
            <Words
              label="Trusted proxies"
              description="Only these addresses or networks may name the client."
              {...form.getInputProps("trusted_proxies")}
            />
          </SimpleGrid>
        </Panel>
        <Listeners form={form} />
        <Origins form={form} />
        <Panel title="Block page">
          <Textarea
            label="HTML"
            description="{{event_id}} and {{status}} are replaced."
            placeholder="The built-in page"
            rows={4}
            resize="vertical"
            classNames={{ input: "mono" }}
            {...optional(form, "block_page")}
          />
        </Panel>
      </Editable>
    </DraftForm>
  );
}

export default function SiteEditor(): ReactNode {
  const { name } = useParams();
  return (
    <Page title={name ? `Site ${name}` : "New site"}>
      <Loaded query={useDraft().config}>
        {(config) =>
          name && !Object.hasOwn(config.sites ?? {}, name) ? (
            <Empty title="There is no such site" />
          ) : (
            <Form key={name} config={config} name={name} />
          )
        }
      </Loaded>
    </Page>
  );
}

import { NativeSelect, PasswordInput, SimpleGrid, Textarea, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import type { ReactNode } from "react";
import { api, client } from "@/api/client";
import type { Config, Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { DraftForm, Editable } from "@/draft/DraftForm";
import { optional, Words } from "@/draft/fields";
import { ActionForm } from "@/parts/ActionForm";
import { DialogButton } from "@/parts/confirm";
import { Loaded } from "@/parts/Loaded";
import { Page, Panel } from "@/parts/Page";
import { modals } from "@mantine/modals";
import { Network } from "./Network";

type System = Required<Schema<"SystemSettings">>;
export type Values = Omit<System, "ssh_keys" | "snmp"> & { ssh_keys: string; snmp: Schema<"Snmp"> };

const OWN_PROFILE = 'description = "Our own"\n\n[cores]\nhousekeeping = 1\nlearner = 1\n';

function read(config: Config): Values {
  const system = config.system as System;
  return {
    ...system,
    ssh_keys: system.ssh_keys.map((key) => key.trim()).join("\n"),
    snmp: system.snmp ?? { user: "" },
  };
}

function save(config: Config, { ssh_keys, snmp, ...rest }: Values): void {
  const keys = ssh_keys.split("\n").map((key) => key.trim());
  config.system = {
    ...rest,
    ssh_keys: keys.filter(Boolean),
    snmp: Object.values(snmp).some(Boolean) ? snmp : null,
  };
}

function Passphrases(): ReactNode {
  const form = useForm({ initialValues: { authentication: "", privacy: "" } });
  const field = (label: string, name: string) => (
    <PasswordInput
      label={label}
      description="At least 12 characters."
      autoComplete="new-password"
      required
      {...form.getInputProps(name)}
    />
  );
  return (
    <ActionForm
      form={form}
      verb="Set"
      action={(body) => client.PUT("/api/v1/system/snmp-passphrases", { body })}
      done="The passphrases are set."
      then={() => modals.closeAll()}
    >
      {field("For authentication, with SHA-256", "authentication")}
      {field("For privacy, with AES", "privacy")}
    </ActionForm>
  );
}

function Form({ config, status }: { config: Config; status: Schema<"SystemStatus"> }): ReactNode {
  const form = useForm({ initialValues: read(config) });
  const profile = form.values.hardware_profile;
  const isOwn = !(profile in status.profiles);
  const profiles = [
    ...Object.keys(status.profiles),
    { value: isOwn ? profile : OWN_PROFILE, label: "Your own" },
  ];
  const passphrases = (
    <DialogButton title="Set its passphrases">
      <Passphrases />
    </DialogButton>
  );
  return (
    <DraftForm form={form} prefix="system." read={read} save={save}>
      <Editable>
        <Network form={form} ports={status.topology.ports?.map((it) => it.name) ?? []} />
        <Panel title="Names and time">
          <SimpleGrid cols={3}>
            <TextInput label="Host name" required {...form.getInputProps("hostname")} />
            <Words label="Name servers" placeholder="From DHCP" {...form.getInputProps("dns")} />
            <Words label="Time servers" placeholder="From DHCP, or Debian's" {...form.getInputProps("ntp")} />
          </SimpleGrid>
        </Panel>
        <Panel title="Hardware profile" about="It applies from the next boot.">
          <NativeSelect
            label="Profile"
            description={status.profiles[profile]}
            data={profiles}
            value={profile}
            onChange={(event) => form.setFieldValue("hardware_profile", event.target.value)}
          />
          {isOwn && (
            <Textarea label="Its TOML" ff="monospace" rows={8} {...form.getInputProps("hardware_profile")} />
          )}
        </Panel>
        <Panel title="SSH" about="A key opens the console's menu, as the user console. There is no shell.">
          <Textarea
            label="Public keys, one on each line"
            placeholder="None: SSH is off"
            rows={3}
            {...form.getInputProps("ssh_keys")}
          />
        </Panel>
        <Panel title="SNMPv3" about="One read-only user." action={passphrases}>
          <SimpleGrid cols={3}>
            <TextInput label="User" placeholder="None: SNMP is off" {...form.getInputProps("snmp.user")} />
            <TextInput label="Location" {...optional(form, "snmp.location")} />
            <TextInput label="Contact" {...optional(form, "snmp.contact")} />
          </SimpleGrid>
        </Panel>
      </Editable>
    </DraftForm>
  );
}

export default function SystemSettings(): ReactNode {
  const [{ config }, status] = [useDraft(), api.useQuery("get", "/api/v1/system")];
  return (
    <Page
      title="Network and access"
      about="A change of interfaces or routes is reverted unless you confirm it."
    >
      <Loaded query={status}>
        {(found) => <Loaded query={config}>{(draft) => <Form config={draft} status={found} />}</Loaded>}
      </Loaded>
    </Page>
  );
}

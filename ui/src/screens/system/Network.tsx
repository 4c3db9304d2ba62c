import { Autocomplete, Checkbox, Group, NativeSelect, NumberInput, TextInput } from "@mantine/core";
import type { UseFormReturnType } from "@mantine/form";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { optional, Rows, Words } from "@/draft/fields";
import { Panel } from "@/parts/Page";
import type { Values } from "./SystemSettings";

interface Props {
  form: UseFormReturnType<Values>;
  /** The machine's. */
  ports: string[];
}

const ROLES = ["management", "outside", "inside", { value: "", label: "only carries VLANs" }];
const MODES = [
  { value: "active_backup", label: "Active and backup" },
  { value: "lacp", label: "LACP" },
];

function Interface({ form, ports, item }: Props & { item: string }): ReactNode {
  const own = form.getInputProps(item).value as Schema<"Interface">;
  const kind = own.vlan ? "VLAN" : own.bond ? "Bond" : "Port";
  const bonds = form.values.interfaces.filter((it) => it.bond).map((it) => it.name);
  function become(next: string): void {
    form.setFieldValue(`${item}.vlan`, next === "VLAN" ? { parent: "", id: 1 } : null);
    form.setFieldValue(`${item}.bond`, next === "Bond" ? { ports: [], mode: "active_backup" } : null);
  }
  return (
    <>
      <NativeSelect
        label="Kind"
        data={["Port", "VLAN", "Bond"]}
        value={kind}
        onChange={(it) => become(it.target.value)}
      />
      <Autocomplete
        label="Name"
        w={130}
        required
        data={kind === "Port" ? ports : []}
        {...form.getInputProps(`${item}.name`)}
      />
      {own.vlan && (
        <>
          <Autocomplete
            label="On"
            w={130}
            required
            data={[...new Set([...ports, ...bonds])]}
            {...form.getInputProps(`${item}.vlan.parent`)}
          />
          <NumberInput label="VLAN id" w={90} required {...form.getInputProps(`${item}.vlan.id`)} />
        </>
      )}
      {own.bond && (
        <>
          <Words label="Ports" w={150} data={ports} {...form.getInputProps(`${item}.bond.ports`)} />
          <NativeSelect label="Mode" data={MODES} {...form.getInputProps(`${item}.bond.mode`)} />
        </>
      )}
      <NativeSelect label="Role" data={ROLES} {...optional(form, `${item}.role`)} />
      <Group w="100%" align="start" gap="sm">
        <Checkbox label="DHCP" mt={33} {...form.getInputProps(`${item}.dhcp`, { type: "checkbox" })} />
        <Words
          label="Addresses"
          placeholder="192.0.2.10/24"
          flex={1}
          miw={200}
          {...form.getInputProps(`${item}.addresses`)}
        />
        <Words
          label="Gateways"
          placeholder="None"
          flex={1}
          miw={160}
          {...form.getInputProps(`${item}.gateways`)}
        />
      </Group>
    </>
  );
}

export function Network({ form, ports }: Props): ReactNode {
  const routed = form.values.interfaces.filter((it) => it.role).map((it) => it.name);
  const fresh = { name: "", role: "outside", dhcp: false, addresses: [], gateways: [] };
  return (
    <>
      <Panel
        title="Interfaces"
        about="Management answers only on its own. The outside has the packet filter."
      >
        <Rows form={form} path="interfaces" noun="interface" fresh={fresh} empty="Add one for management.">
          {(item) => <Interface form={form} ports={ports} item={item} />}
        </Rows>
      </Panel>
      <Panel title="Routes">
        <Rows
          form={form}
          path="routes"
          noun="route"
          fresh={{ to: "", via: "", interface: "" }}
          empty="Only the gateways lead further."
        >
          {(item) => (
            <>
              <TextInput
                label="To"
                placeholder="198.51.100.0/24"
                required
                {...form.getInputProps(`${item}.to`)}
              />
              <TextInput label="By the router" required {...form.getInputProps(`${item}.via`)} />
              <NativeSelect
                label="On"
                required
                data={[...new Set(["", ...routed])]}
                {...form.getInputProps(`${item}.interface`)}
              />
            </>
          )}
        </Rows>
      </Panel>
    </>
  );
}

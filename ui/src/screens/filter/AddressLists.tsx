import { Anchor, FileInput, Text, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { modals } from "@mantine/modals";
import type { ReactNode } from "react";
import { api, client, upload } from "@/api/client";
import type { Schema } from "@/api/types";
import { count, time } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Panel } from "@/parts/Page";
import { To } from "@/parts/To";
import { useMayEdit } from "@/session/identity";

const ROUTE = "/api/v1/address-lists/{name}";

function UploadForm(): ReactNode {
  const form = useForm({
    initialValues: { name: "", file: null as File | null },
    validate: { file: (file) => (file ? null : "Choose a file.") },
  });
  const put = ({ name, file }: typeof form.values) =>
    client.PUT(ROUTE, { params: { path: { name } }, ...upload(file ?? new Blob()) });
  return (
    <ActionForm form={form} verb="Upload" action={put} done="The list is stored." then={modals.closeAll}>
      <TextInput
        label="Name"
        description="One of the same name is replaced at once."
        required
        data-autofocus
        {...form.getInputProps("name")}
      />
      <FileInput
        label="File"
        description="One address, prefix or range on each line, with any comments. It may be packed."
        placeholder="Choose a file"
        required
        {...form.getInputProps("file")}
      />
    </ActionForm>
  );
}

function Use({ of }: { of?: string | null }): ReactNode {
  if (!of) return <To to="/filter/settings">Not in use</To>;
  return of === "filter.allow_lists" ? "Allowed" : "Denied";
}

export function AddressLists(): ReactNode {
  const mayEdit = useMayEdit();
  const columns: Column<Schema<"AddressListEntry">>[] = [
    {
      title: "Name",
      cell: ({ name }) => (
        <Anchor
          fz="inherit"
          href={ROUTE.replace("{name}", encodeURIComponent(name))}
          download={`${name}.txt`}
        >
          {name}
        </Anchor>
      ),
    },
    { title: "Entries", width: 100, isNumber: true, cell: (it) => count(it.entries) },
    { title: "Use", width: 120, cell: (it) => <Use of={it.used_by} /> },
    { title: "Uploaded", width: 160, cell: (it) => time(it.time) },
    {
      width: 80,
      cell: ({ name, used_by }) =>
        mayEdit &&
        !used_by && (
          <RemoveButton
            what={`the list ${name}`}
            action={() => client.DELETE(ROUTE, { params: { path: { name } } })}
          />
        ),
    },
  ];
  const button = mayEdit && (
    <DialogButton title="Upload a list">
      <UploadForm />
    </DialogButton>
  );
  return (
    <Panel title="Address lists" about="The filter's settings allow or deny them." action={button}>
      <Loaded query={api.useQuery("get", "/api/v1/address-lists")}>
        {({ lists }) =>
          lists.length > 0 ? (
            <DataTable label="Address lists" rows={lists} columns={columns} id={(it) => it.name} />
          ) : (
            <Text c="dimmed">There is none. Upload a feed of known attackers, or your own networks.</Text>
          )
        }
      </Loaded>
    </Panel>
  );
}

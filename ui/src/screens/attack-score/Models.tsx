import { FileInput, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { modals } from "@mantine/modals";
import type { ReactNode } from "react";
import { api, client, upload } from "@/api/client";
import type { Schema } from "@/api/types";
import { list, time } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Panel } from "@/parts/Page";
import { useMayEdit } from "@/session/identity";

const ROUTE = "/api/v1/models/{name}";

function UploadForm(): ReactNode {
  const form = useForm({
    initialValues: { name: "", file: null as File | null },
    validate: { file: (file) => (file ? null : "Choose a file.") },
  });
  const put = ({ name, file }: typeof form.values) =>
    client.PUT(ROUTE, { params: { path: { name } }, ...upload(file ?? new Blob()) });
  return (
    <ActionForm form={form} verb="Upload" action={put} done="The model is stored." then={modals.closeAll}>
      <TextInput
        label="Name"
        description="It takes effect once a policy names it."
        required
        data-autofocus
        {...form.getInputProps("name")}
      />
      <FileInput label="File" placeholder="Choose a file" required {...form.getInputProps("file")} />
    </ActionForm>
  );
}

export function Models(): ReactNode {
  const mayEdit = useMayEdit();
  const columns: Column<Schema<"ModelEntry">>[] = [
    { title: "Name", cell: (it) => it.name },
    { title: "Version", width: 160, cell: (it) => it.version },
    { title: "Policies", cell: (it) => list(it.used_by, "none") },
    { title: "Uploaded", width: 160, cell: (it) => (it.time ? time(it.time) : "") },
    {
      width: 80,
      cell: ({ name, time, used_by }) =>
        mayEdit &&
        time &&
        used_by.length === 0 && (
          <RemoveButton
            what={`the model ${name}`}
            action={() => client.DELETE(ROUTE, { params: { path: { name } } })}
          />
        ),
    },
  ];
  const button = mayEdit && (
    <DialogButton title="Upload a model">
      <UploadForm />
    </DialogButton>
  );
  return (
    <Panel
      title="Models"
      about="Try a new one as a policy's shadow model before you let it count."
      action={button}
    >
      <Loaded query={api.useQuery("get", "/api/v1/models")}>
        {({ models }) => <DataTable label="Models" rows={models} columns={columns} id={(it) => it.name} />}
      </Loaded>
    </Panel>
  );
}

import { FileInput, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { modals } from "@mantine/modals";
import type { ReactNode } from "react";
import { client, upload } from "@/api/client";
import { ActionForm } from "./ActionForm";

interface Props {
  route: "/api/v1/address-lists/{name}" | "/api/v1/models/{name}";
  done: string;
  aboutName: string;
  aboutFile?: string;
}

/** A dialog's form that stores a file under a name. */
export function UploadForm({ route, done, aboutName, aboutFile }: Props): ReactNode {
  const form = useForm({
    initialValues: { name: "", file: null as File | null },
    validate: { file: (file) => (file ? null : "Choose a file.") },
  });
  const put = ({ name, file }: typeof form.values) =>
    client.PUT(route, { params: { path: { name } }, ...upload(file ?? new Blob()) });
  return (
    <ActionForm form={form} verb="Upload" action={put} done={done} then={modals.closeAll}>
      <TextInput
        label="Name"
        description={aboutName}
        required
        data-autofocus
        {...form.getInputProps("name")}
      />
      <FileInput
        label="File"
        description={aboutFile}
        placeholder="Choose a file"
        required
        {...form.getInputProps("file")}
      />
    </ActionForm>
  );
}

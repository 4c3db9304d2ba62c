import { Button, FileButton, Stack, Text, Textarea, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { modals } from "@mantine/modals";
import type { ReactNode } from "react";
import { api, client } from "@/api/client";
import { now } from "@/api/status";
import type { Schema } from "@/api/types";
import { Words } from "@/draft/fields";
import { useDraft } from "@/draft/draft";
import { day, list, plural } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Tag } from "@/parts/Notice";
import { Empty, Page } from "@/parts/Page";
import { useMayEdit } from "@/session/identity";

function UploadForm(): ReactNode {
  const form = useForm({ initialValues: { name: "", chain: "", key: "" } });
  const put = ({ name, chain, key }: typeof form.values) =>
    client.PUT("/api/v1/certificates/{name}", {
      params: { path: { name } },
      body: { chain, key: key || null },
    });
  const pem = (field: "chain" | "key", label: string, description: string) => (
    <Stack gap={6} align="start">
      <Textarea
        w="100%"
        label={label}
        description={description}
        required={field === "chain"}
        rows={4}
        spellCheck={false}
        classNames={{ input: "mono" }}
        {...form.getInputProps(field)}
      />
      <FileButton onChange={async (file) => file && form.setFieldValue(field, await file.text())}>
        {(props) => (
          <Button size="xs" variant="default" {...props}>
            Read the {field} from a file
          </Button>
        )}
      </FileButton>
    </Stack>
  );
  return (
    <ActionForm
      form={form}
      verb="Upload"
      action={put}
      done="The certificate is stored."
      then={modals.closeAll}
    >
      <TextInput
        label="Name"
        description="One of the same name is replaced at once."
        required
        data-autofocus
        {...form.getInputProps("name")}
      />
      {pem("chain", "Certificate chain", "In PEM.")}
      {pem("key", "Private key", "In PEM, without a passphrase. It is never shown again.")}
    </ActionForm>
  );
}

function SelfSignedForm(): ReactNode {
  const form = useForm({ initialValues: { name: "", hosts: [] as string[] } });
  const make = ({ name, hosts }: typeof form.values) =>
    client.POST("/api/v1/certificates/{name}/self-signed", { params: { path: { name } }, body: { hosts } });
  return (
    <ActionForm
      form={form}
      verb="Make it"
      action={make}
      done="The certificate is stored."
      then={modals.closeAll}
    >
      <TextInput label="Name" required data-autofocus {...form.getInputProps("name")} />
      <Words
        label="Host names"
        description="Browsers will warn of it until they are told to trust it."
        {...form.getInputProps("hosts")}
      />
    </ActionForm>
  );
}

function Expiry({ end }: { end: string }): ReactNode {
  const days = Math.floor((Date.parse(end) - now()) / 86_400_000);
  return (
    <>
      {day(end)}{" "}
      <Tag tone={days < 0 ? "bad" : days < 14 ? "warn" : "good"}>
        {days < 0 ? "expired" : `in ${plural(days, "day")}`}
      </Tag>
    </>
  );
}

export default function Certificates(): ReactNode {
  const mayEdit = useMayEdit();
  const wanted = Object.values(useDraft().config.data?.sites ?? {}).map((site) => site.certificate);
  const remove = (name: string) =>
    client.DELETE("/api/v1/certificates/{name}", { params: { path: { name } } });
  const columns: Column<Schema<"CertificateEntry">>[] = [
    {
      title: "Name",
      width: 110,
      order: (it) => it.name,
      cell: (it) => (
        <Text span fw={600}>
          {it.name}
        </Text>
      ),
    },
    { title: "Hosts", cell: (it) => list(it.hosts) },
    {
      title: "Expires",
      width: 190,
      order: (it) => it.not_after,
      cell: (it) => <Expiry end={it.not_after} />,
    },
    {
      title: "Issuer",
      cell: (it) => (it.self_signed ? "Self-signed" : it.directory ? `ACME: ${it.issuer}` : it.issuer),
    },
    { title: "Sites", width: 110, cell: (it) => list(it.sites) },
    {
      width: 50,
      cell: ({ name, sites }) =>
        mayEdit &&
        sites.length === 0 &&
        !wanted.includes(name) && (
          <RemoveButton
            what={`the certificate ${name}`}
            detail="Its key cannot be had back."
            action={() => remove(name)}
          />
        ),
    },
  ];
  const buttons = mayEdit && (
    <>
      <DialogButton title="Make a self-signed one">
        <SelfSignedForm />
      </DialogButton>
      <DialogButton title="Upload a certificate" isMain>
        <UploadForm />
      </DialogButton>
    </>
  );
  return (
    <Page title="Certificates" about="What the sites present over TLS." action={buttons}>
      <Loaded query={api.useQuery("get", "/api/v1/certificates")}>
        {({ certificates }) =>
          certificates.length > 0 ? (
            <DataTable
              label="Certificates"
              rows={certificates}
              columns={columns}
              id={(it) => it.name}
              pageSize={25}
            />
          ) : (
            <Empty title="There is no certificate yet">
              Upload one. Or name an ACME authority under Settings, and let each site get its own.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

import { Button, FileInput, Group, SegmentedControl, Text, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { modals } from "@mantine/modals";
import type { ReactNode } from "react";
import { useNavigate } from "react-router-dom";
import { useAction } from "@/api/action";
import { answer, api, client, upload } from "@/api/client";
import type { Schema } from "@/api/types";
import { useDraft } from "@/draft/draft";
import { count, list } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { DialogButton, RemoveButton } from "@/parts/confirm";
import { type Column, DataTable } from "@/parts/DataTable";
import { Loaded } from "@/parts/Loaded";
import { Failure, Tag } from "@/parts/Notice";
import { Page } from "@/parts/Page";
import { useMayEdit } from "@/session/identity";
import { Countries } from "./Countries";

function ImportForm(): ReactNode {
  const form = useForm({
    initialValues: { name: "", source: "An archive", file: null as File | null, url: "", sha256: "" },
    validate: { file: (file, { source }) => (source === "An archive" && !file ? "Choose a file." : null) },
  });
  function store({ name, source, file, url, sha256 }: typeof form.values): Promise<Schema<"Imported">> {
    const params = { path: { name } };
    if (source === "An archive" && file)
      return answer(client.PUT("/api/v1/rule-sets/{name}", { params, ...upload(file) }));
    return answer(client.POST("/api/v1/rule-sets/{name}/fetch", { params, body: { url, sha256 } }));
  }
  return (
    <ActionForm
      form={form}
      verb="Import"
      action={store}
      done={({ rule_set, warnings }) => [`${rule_set.name} is imported.`, ...warnings].join(" ")}
      then={modals.closeAll}
    >
      <TextInput
        label="Name"
        description="What policies are to call it."
        placeholder="crs-4"
        required
        data-autofocus
        {...form.getInputProps("name")}
      />
      <SegmentedControl
        aria-label="Source"
        data={["An archive", "A URL"]}
        {...form.getInputProps("source")}
      />
      {form.values.source === "An archive" ? (
        <FileInput
          label="A CRS release or plugin"
          description="As tar.gz, tar or zip."
          {...form.getInputProps("file")}
        />
      ) : (
        <>
          <TextInput
            label="URL"
            description="Weir fetches it once, now."
            type="url"
            required
            {...form.getInputProps("url")}
          />
          <TextInput label="Its SHA-256" required {...form.getInputProps("sha256")} />
        </>
      )}
    </ActionForm>
  );
}

export default function RuleSets(): ReactNode {
  const [{ config, edit }, mayEdit, navigate] = [useDraft(), useMayEdit(), useNavigate()];
  const others = (name: string, policies = config.data?.policies) =>
    Object.values(policies ?? {}).filter((it) => !it.rule_file && it.rule_set !== name);
  const isWanted = (name: string) =>
    Object.values(config.data?.policies ?? {}).some(
      (it) => it.rule_set === name || it.plugins?.includes(name),
    );
  const switchTo = useAction((name: string) =>
    edit(({ policies }) => others(name, policies).forEach((policy) => (policy.rule_set = name))),
  );
  const buttons = ({ name, kind, built_in, policies }: Schema<"RuleSetEntry">) => (
    <Group gap="xs" justify="end" wrap="nowrap">
      {kind === "release" && others(name).length > 0 && (
        <Button
          size="compact-xs"
          variant="default"
          aria-label={`Use everywhere: ${name}`}
          onClick={() => switchTo.mutate(name, { onSuccess: () => navigate("/changes") })}
        >
          Use everywhere
        </Button>
      )}
      {!built_in && policies.length === 0 && !isWanted(name) && (
        <RemoveButton
          what={`the rule set ${name}`}
          detail="A revision that names it can then no longer be brought back."
          action={() => client.DELETE("/api/v1/rule-sets/{name}", { params: { path: { name } } })}
        />
      )}
    </Group>
  );
  const columns: Column<Schema<"RuleSetEntry">>[] = [
    {
      title: "Name",
      cell: (set) => (
        <Text span fw={600}>
          {set.name}
        </Text>
      ),
    },
    { title: "Kind", width: 80, cell: (set) => set.kind },
    {
      title: "Version",
      width: 210,
      cell: (set) => (
        <>
          {set.version} {set.past_support && <Tag tone="warn">past upstream support</Tag>}
        </>
      ),
    },
    { title: "Rules", width: 70, cell: (set) => count(set.rules) },
    { title: "Policies", cell: (set) => list(set.policies) },
    { width: 176, cell: (set) => mayEdit && buttons(set) },
  ];
  return (
    <Page
      title="Rule sets"
      about="Releases and plugins of the OWASP Core Rule Set."
      action={
        mayEdit && (
          <DialogButton title="Import a rule set" isMain>
            <ImportForm />
          </DialogButton>
        )
      }
    >
      <Failure error={switchTo.error} />
      <Loaded query={api.useQuery("get", "/api/v1/rule-sets")}>
        {({ rule_sets }) => (
          <DataTable label="Rule sets" rows={rule_sets} columns={columns} id={(set) => set.name} />
        )}
      </Loaded>
      <Countries />
    </Page>
  );
}

import { Button, Group, Loader, NativeSelect, SimpleGrid, Stack, Text, TextInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import type { ReactNode } from "react";
import { Link } from "react-router-dom";
import { api, client, Problem } from "@/api/client";
import { useStatus } from "@/api/status";
import type { Config, Policy, Schema } from "@/api/types";
import { plural } from "@/format";
import { ActionForm } from "@/parts/ActionForm";
import { MODES, PRESETS } from "@/parts/choices";
import { Loaded } from "@/parts/Loaded";
import { Notice } from "@/parts/Notice";
import { Page, Panel } from "@/parts/Page";

type Values = { name: string; address: string; url: string } & Pick<Policy, "mode" | "preset">;

async function addSite({ name, address, url, mode, preset }: Values): Promise<void> {
  const { data, response } = await client.GET("/api/v1/config");
  const config = data as Config;
  config.sites = { ...config.sites, [name]: { listeners: [{ address }], origins: [{ url }], policy: name } };
  config.policies = { ...config.policies, [name]: { ...config.policies?.[name], mode, preset } };
  const params = {
    query: { comment: "The first site" },
    header: { "If-Match": response.headers.get("ETag") },
  };
  await client.PUT("/api/v1/config", { body: config, params }).catch((error: unknown) => {
    // The user has written no document, so a path in one would mean nothing to them.
    const invalid = error instanceof Problem && error.invalid;
    if (!invalid) throw error;
    const field = /\.(address|url)$/.exec(invalid.field)?.[1] ?? "name";
    throw new Problem("Nothing has been changed.", error.status, {
      ...invalid,
      field,
      ...(field === "name" && { problem: error.message }),
    });
  });
}

function FirstSite(): ReactNode {
  const form = useForm<Values>({
    initialValues: { name: "website", address: "0.0.0.0:8080", url: "", mode: "block", preset: "website" },
  });
  return (
    <Panel title="1. Add your first site" about="TLS, host names and the rest can follow under Sites.">
      <ActionForm form={form} verb="Start protecting it" action={addSite}>
        <SimpleGrid cols={2}>
          <TextInput
            label="Your application"
            description="Where requests that pass are sent."
            placeholder="http://10.0.0.5:3000"
            required
            autoFocus
            {...form.getInputProps("url")}
          />
          <TextInput
            label="Listen on"
            description="Where clients reach Weir."
            required
            {...form.getInputProps("address")}
          />
          <NativeSelect label="Kind" data={PRESETS} {...form.getInputProps("preset")} />
          <NativeSelect label="Mode" data={MODES} {...form.getInputProps("mode")} />
          <TextInput label="Name" required {...form.getInputProps("name")} />
        </SimpleGrid>
        <Text c="dimmed">The first start compiles the rules, which takes some seconds.</Text>
      </ActionForm>
    </Panel>
  );
}

function FirstRequest({ name, site }: { name: string; site: Schema<"SiteStatus"> }): ReactNode {
  const traffic = api.useQuery(
    "get",
    "/api/v1/traffic",
    { params: { query: { site: name } } },
    { refetchInterval: 1000 },
  );
  const url = site.listeners[0]?.replace(/0\.0\.0\.0|\[::\]/, location.hostname);
  const curl = `curl -i -H 'Host: ${site.hosts[0] ?? "example.test"}'`;
  const { requests = 0, blocked = 0 } = traffic.data?.total ?? {};
  return (
    <>
      <Notice tone="good">The site {name} is served.</Notice>
      <Panel title="2. Send it a request" about="The second is an SQL injection.">
        <pre className="listing">{`${curl} '${url}/'\n${curl} '${url}/?q=1%27+OR+%271%27=%271'`}</pre>
        <Group justify="space-between" role="status">
          {requests > 0 ? (
            <Text fw={600}>
              It works: {plural(requests, "request")} so far, {blocked} blocked.
            </Text>
          ) : (
            <Group gap="xs">
              <Loader size="xs" />
              <Text c="dimmed">Waiting for the first request…</Text>
            </Group>
          )}
          <Button component={Link} to="/?range=5m" variant={requests > 0 ? "filled" : "default"}>
            Go to the dashboard
          </Button>
        </Group>
      </Panel>
    </>
  );
}

export default function Welcome(): ReactNode {
  return (
    <Page title="Get started" about="Put Weir in front of an application, and see its first request.">
      <Loaded query={useStatus()}>
        {({ sites }) => {
          const [first] = Object.entries(sites);
          return (
            <Stack maw={820}>
              {first ? <FirstRequest name={first[0]} site={first[1]} /> : <FirstSite />}
            </Stack>
          );
        }}
      </Loaded>
    </Page>
  );
}

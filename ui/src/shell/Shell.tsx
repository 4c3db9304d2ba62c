import { Anchor, AppShell, Group, NavLink, ScrollArea, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { NavLink as RouteLink, Outlet } from "react-router-dom";
import { useStatus } from "@/api/status";
import { includes, useIdentity } from "@/session/identity";
import { Account } from "./Account";
import { Banners } from "./Banners";
import { SCREENS, SECTIONS } from "./screen";

function Menu(): ReactNode {
  const { role } = useIdentity();
  const isAppliance = useStatus().data?.is_appliance;
  const entries = SCREENS.filter((it) => isAppliance || !it.isForAppliance)
    .flatMap(({ menu, pages, role: least }) =>
      menu && includes(role, least) ? [{ ...menu, path: Object.keys(pages)[0] ?? "/" }] : [],
    )
    .sort((a, b) => a.rank - b.rank);
  return SECTIONS.map((section) => (
    <div key={section}>
      <Text c="dimmed" size="xs" fw={600} px="sm" pt="sm" pb={4}>
        {section}
      </Text>
      {entries
        .filter((entry) => entry.section === section)
        .map(({ path, title, icon: Icon }) => (
          <NavLink
            key={path}
            component={RouteLink}
            to={path}
            label={title}
            leftSection={<Icon size={16} />}
            className="menu-entry"
          />
        ))}
    </div>
  ));
}

export function Shell(): ReactNode {
  return (
    <AppShell navbar={{ width: 208, breakpoint: 0 }} padding="lg">
      <AppShell.Navbar p="xs" aria-label="Screens">
        <Anchor href="#content" className="skip-link" size="sm">
          Skip to the content
        </Anchor>
        <Group gap="xs" p="xs">
          <img src="/weir.svg" alt="" width={28} height={28} />
          <Text size="lg" fw={700}>
            Weir
          </Text>
        </Group>
        <AppShell.Section grow component={ScrollArea}>
          <Menu />
        </AppShell.Section>
        <Account />
      </AppShell.Navbar>
      <AppShell.Main id="content" tabIndex={-1}>
        <Stack maw={1400} mx="auto">
          <Banners />
          <Outlet />
        </Stack>
      </AppShell.Main>
    </AppShell>
  );
}

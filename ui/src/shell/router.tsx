import { Button } from "@mantine/core";
import type { ReactNode } from "react";
import { createBrowserRouter, Link, Outlet, type RouteObject, useRouteError } from "react-router-dom";
import { Failure } from "@/parts/Notice";
import { Empty, Page } from "@/parts/Page";
import { includes, useIdentity } from "@/session/identity";
import { type Screen, SCREENS } from "./screen";
import { Shell } from "./Shell";

function Guard({ role }: Pick<Screen, "role">): ReactNode {
  if (includes(useIdentity().role, role)) return <Outlet />;
  return (
    <Page title="Not for your role">
      <Empty title={`This screen takes the role ${role}`}>An administrator can give you that role.</Empty>
    </Page>
  );
}

function Missing(): ReactNode {
  return (
    <Page title="Not found">
      <Empty
        title="There is no such page"
        action={
          <Button component={Link} to="/">
            Go to the dashboard
          </Button>
        }
      />
    </Page>
  );
}

/** A page's code also fails to load after Weir has been upgraded. */
function Crash(): ReactNode {
  const error = useRouteError();
  return (
    <Page title="This page has failed">
      <Failure
        error={error instanceof Error ? error : new Error(String(error))}
        retry={() => location.reload()}
      />
    </Page>
  );
}

function routes({ pages, role }: Screen): RouteObject {
  const children = Object.entries(pages).map(([path, load]) => ({
    path,
    lazy: async () => ({ Component: (await load()).default }),
  }));
  return { element: <Guard role={role} />, errorElement: <Crash />, children };
}

export const router = createBrowserRouter([
  { element: <Shell />, children: [...SCREENS.map(routes), { path: "*", element: <Missing /> }] },
]);

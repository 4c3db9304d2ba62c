import { Anchor } from "@mantine/core";
import type { ReactNode } from "react";
import { Link, type To as Place } from "react-router-dom";

/** A link within the console. */
export function To({ to, children }: { to: Place; children: ReactNode }): ReactNode {
  return (
    <Anchor component={Link} to={to} inherit>
      {children}
    </Anchor>
  );
}

import { createContext, useContext } from "react";
import type { Schema } from "@/api/types";

export const ROLES: Schema<"Role">[] = ["viewer", "operator", "admin"];

export const IdentityContext = createContext<Schema<"Identity">>({
  name: "",
  role: "viewer",
  csrf_token: null,
  expires: null,
});

export const useIdentity = (): Schema<"Identity"> => useContext(IdentityContext);

export function includes(role: Schema<"Role">, least: Schema<"Role"> = "viewer"): boolean {
  return ROLES.indexOf(role) >= ROLES.indexOf(least);
}

/** Whether the user may change what is served. The API decides; this only spares them a refusal. */
export const useMayEdit = (): boolean => includes(useIdentity().role, "operator");

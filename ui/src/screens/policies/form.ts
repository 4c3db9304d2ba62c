import type { UseFormReturnType } from "@mantine/form";
import type { Policy } from "@/api/types";

export type Values = Policy & { name: string };

/** What each tab of the editor gets. */
export interface Tab {
  form: UseFormReturnType<Values>;
  /** The policy's name, unless it is new. */
  name?: string;
}

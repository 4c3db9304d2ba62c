import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { Schema } from "@/api/types";

export const SECTIONS = ["Watch", "Protect", "Manage"] as const;

/** What each folder under `screens` exports from its `screen.ts`. Nothing else has to name the folder. */
export interface Screen {
  /** For each route, what loads its page. The menu leads to the first. */
  pages: Record<string, () => Promise<{ default: ComponentType }>>;
  /** A screen without it is reached by links alone. */
  menu?: { title: string; icon: LucideIcon; section: (typeof SECTIONS)[number]; rank: number };
  /** The least that may see it. */
  role?: Schema<"Role">;
  /** Only the appliance has it in its menu. */
  isForAppliance?: boolean;
}

export const SCREENS = Object.values(
  import.meta.glob<Screen>("../screens/*/screen.ts", { eager: true, import: "default" }),
);

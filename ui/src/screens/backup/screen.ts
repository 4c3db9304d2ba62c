import { Archive } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Backup", icon: Archive, section: "Manage", rank: 60 },
  role: "admin",
  pages: { "/backup": () => import("./Backup") },
} satisfies Screen;

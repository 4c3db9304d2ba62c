import { Server } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Appliance", icon: Server, section: "Manage", rank: 5 },
  isForAppliance: true,
  pages: { "/system": () => import("./System"), "/system/settings": () => import("./SystemSettings") },
} satisfies Screen;

import { Settings } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Settings", icon: Settings, section: "Manage", rank: 20 },
  pages: { "/settings": () => import("./Settings") },
} satisfies Screen;

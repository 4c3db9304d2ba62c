import { History } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Changes", icon: History, section: "Manage", rank: 10 },
  pages: { "/changes": () => import("./Changes") },
} satisfies Screen;

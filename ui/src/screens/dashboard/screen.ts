import { LayoutDashboard } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Dashboard", icon: LayoutDashboard, section: "Watch", rank: 10 },
  pages: { "/": () => import("./Dashboard") },
} satisfies Screen;

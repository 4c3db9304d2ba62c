import { SlidersHorizontal } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Tuning", icon: SlidersHorizontal, section: "Watch", rank: 30 },
  pages: { "/tuning": () => import("./Tuning") },
} satisfies Screen;

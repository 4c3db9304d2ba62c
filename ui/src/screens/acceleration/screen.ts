import { Zap } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Acceleration", icon: Zap, section: "Watch", rank: 50 },
  pages: { "/acceleration": () => import("./Acceleration") },
} satisfies Screen;

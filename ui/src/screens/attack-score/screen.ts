import { Gauge } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Attack score", icon: Gauge, section: "Watch", rank: 40 },
  pages: { "/attack-score": () => import("./AttackScore") },
} satisfies Screen;

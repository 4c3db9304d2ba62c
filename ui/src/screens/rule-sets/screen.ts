import { BookOpen } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Rule sets", icon: BookOpen, section: "Protect", rank: 30 },
  pages: { "/rule-sets": () => import("./RuleSets") },
} satisfies Screen;

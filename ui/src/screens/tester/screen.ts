import { FlaskConical } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Request tester", icon: FlaskConical, section: "Watch", rank: 40 },
  pages: { "/tester": () => import("./Tester") },
} satisfies Screen;

import { ScrollText } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Audit trail", icon: ScrollText, section: "Manage", rank: 50 },
  role: "admin",
  pages: { "/audit": () => import("./Audit") },
} satisfies Screen;

import { Users } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Users", icon: Users, section: "Manage", rank: 30 },
  role: "admin",
  pages: { "/users": () => import("./Users") },
} satisfies Screen;

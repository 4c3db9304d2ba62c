import { ListFilter } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Events", icon: ListFilter, section: "Watch", rank: 20 },
  pages: { "/events": () => import("./Events"), "/events/:id": () => import("./Events") },
} satisfies Screen;

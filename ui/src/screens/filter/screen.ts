import { Ban } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Filter and bans", icon: Ban, section: "Protect", rank: 25 },
  pages: { "/filter": () => import("./Filter"), "/filter/settings": () => import("./FilterSettings") },
} satisfies Screen;

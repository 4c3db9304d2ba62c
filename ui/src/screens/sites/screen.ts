import { Globe } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Sites", icon: Globe, section: "Protect", rank: 10 },
  pages: {
    "/sites": () => import("./Sites"),
    "/sites/:name": () => import("./SiteEditor"),
    "/new-site": () => import("./SiteEditor"),
  },
} satisfies Screen;

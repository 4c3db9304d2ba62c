import { FileBadge } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Certificates", icon: FileBadge, section: "Protect", rank: 40 },
  pages: { "/certificates": () => import("./Certificates") },
} satisfies Screen;

import { KeySquare } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Tokens", icon: KeySquare, section: "Manage", rank: 40 },
  pages: { "/tokens": () => import("./Tokens") },
} satisfies Screen;

import { Shield } from "lucide-react";
import type { Screen } from "@/shell/screen";

export default {
  menu: { title: "Policies", icon: Shield, section: "Protect", rank: 20 },
  pages: {
    "/policies": () => import("./Policies"),
    "/policies/:name": () => import("./PolicyEditor"),
    "/new-policy": () => import("./PolicyEditor"),
  },
} satisfies Screen;

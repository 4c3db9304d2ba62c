import type { Screen } from "@/shell/screen";

export default { role: "operator", pages: { "/welcome": () => import("./Welcome") } } satisfies Screen;

import type { Event } from "@/api/types";
import { CAUSES } from "@/parts/choices";

/** What an event is about, in a line: its finding with the highest score. */
export function summary({ matches, cause }: Event): string {
  const findings = matches.filter((match) => !match.scoring && match.rule != null);
  const [main = matches[0]] = [...findings].sort((a, b) => b.score - a.score);
  if (cause !== "rules" || !main) return CAUSES[cause];
  const more = findings.length > 1 ? ` (+${findings.length - 1})` : "";
  return `${main.rule ?? "Refused:"} ${main.message}${more}`;
}

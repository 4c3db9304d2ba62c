import { Button, Group, NativeSelect, TextInput } from "@mantine/core";
import { X } from "lucide-react";
import { type FormEvent, type ReactNode, useState } from "react";
import { time } from "@/format";
import { FILTER_NAMES, type Filters } from "@/parts/scope";

/** Each filter that is typed, with its title and an example. */
const TYPED = {
  client: ["Client", "192.0.2.1 or 192.0.2.0/24"],
  path: ["Path", "/login or /api/*"],
  rule: ["Rule", "942100"],
  class: ["Attack class", "sqli"],
  target: ["Target", "ARGS:q"],
  host: ["Host", "shop.example"],
  method: ["Method", "POST"],
  status: ["Status", "403"],
  country: ["Country", "AT"],
  cause: ["Cause", "rules, address, country or rate_limit"],
  min_attack_score: ["Attack score from", "80"],
  max_attack_score: ["Attack score up to", "20"],
  id: ["Event id", "As on the block page"],
} as const;

const ACTIONS = [{ value: "", label: "Any action" }, "blocked", "detected", "logged"];

/** As events have it. */
function spelled(field: keyof typeof TYPED, text: string): string {
  if (field === "class" || field === "cause") return text.toLowerCase();
  if (field === "target") return text.replace(/^[^:]*/, (variable) => variable.toUpperCase());
  try {
    return field === "path" ? decodeURIComponent(text) : text;
  } catch {
    return text;
  }
}

export function FilterBar({
  filters,
  change,
}: {
  filters: Filters;
  change: (filters: Filters) => void;
}): ReactNode {
  const [field, setField] = useState<keyof typeof TYPED>("client");
  const [text, setText] = useState("");
  function add(event: FormEvent): void {
    event.preventDefault();
    change({ [field]: spelled(field, text.trim()) });
    setText("");
  }
  const chips = FILTER_NAMES.filter((name) => filters[name] && !["range", "site", "action"].includes(name));

  return (
    <Group component="form" role="search" gap="xs" onSubmit={add}>
      <NativeSelect
        aria-label="Action"
        data={ACTIONS}
        value={filters.action ?? ""}
        onChange={(event) => change({ action: event.target.value })}
      />
      <NativeSelect
        aria-label="Filter by"
        data={Object.entries(TYPED).map(([value, [label]]) => ({ value, label }))}
        value={field}
        onChange={(event) => setField(event.target.value as typeof field)}
      />
      <TextInput
        aria-label="Value to filter by"
        w={250}
        placeholder={TYPED[field][1]}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <Button type="submit" variant="default">
        Add filter
      </Button>
      {chips.map((name) => (
        <Button
          key={name}
          size="xs"
          radius="xl"
          variant="default"
          maw={320}
          rightSection={<X size={14} />}
          aria-label={`Remove the filter ${name}: ${filters[name]}`}
          onClick={() => change({ [name]: "" })}
        >
          {name}: {name === "since" || name === "until" ? time(filters[name]) : filters[name]}
        </Button>
      ))}
    </Group>
  );
}

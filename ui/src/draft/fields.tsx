import { ActionIcon, Button, Group, Stack, TagsInput, type TagsInputProps, Text } from "@mantine/core";
import type { UseFormReturnType } from "@mantine/form";
import { Plus, Trash2 } from "lucide-react";
import type { ChangeEvent, ReactNode } from "react";

type Input =
  ChangeEvent<HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement> | string | number | string[];

/** The props of a control whose value is null while it is empty. */
export function optional<Values>(form: UseFormReturnType<Values>, path: string, empty: "" | [] = "") {
  const { value, onChange, ...rest } = form.getInputProps(path);
  function change(input: Input): void {
    const next = typeof input === "object" && "target" in input ? input.target.value : input;
    onChange(String(next) === "" ? null : next);
  }
  return { ...rest, value: value ?? empty, onChange: change };
}

/** A list of words, which can be typed or pasted with commas or spaces between. */
export function Words(props: TagsInputProps): ReactNode {
  return (
    <TagsInput
      splitChars={[",", " ", "\t", "\n"]}
      {...props}
      placeholder={props.value?.length ? undefined : props.placeholder}
    />
  );
}

interface RowsProps<Values> {
  form: UseFormReturnType<Values>;
  path: string;
  noun: string;
  fresh: object;
  /** What it means to have none. */
  empty: string;
  /** Gets the path of one item. */
  children: (item: string) => ReactNode;
}

/** A list of records in a form. */
export function Rows<Values>({ form, path, noun, fresh, empty, children }: RowsProps<Values>): ReactNode {
  const { value: items, onChange } = form.getInputProps(path) as {
    value: object[];
    onChange: (all: object[]) => void;
  };
  return (
    <Stack gap="sm">
      {items.length === 0 && <Text c="dimmed">{empty}</Text>}
      {items.map((_, index) => (
        <Group
          key={index}
          role="group"
          aria-label={`${noun} ${index + 1}`}
          align="start"
          wrap="nowrap"
          className="panel"
          p="sm"
        >
          <Group flex={1} align="start" gap="sm">
            {children(`${path}.${index}`)}
          </Group>
          <ActionIcon
            variant="default"
            size="lg"
            mt={25}
            aria-label={`Remove ${noun} ${index + 1}`}
            onClick={() => onChange(items.filter((_, other) => other !== index))}
          >
            <Trash2 size={16} />
          </ActionIcon>
        </Group>
      ))}
      <div>
        <Button
          variant="default"
          size="xs"
          leftSection={<Plus size={14} />}
          onClick={() => onChange([...items, structuredClone(fresh)])}
        >
          Add {noun}
        </Button>
      </div>
    </Stack>
  );
}

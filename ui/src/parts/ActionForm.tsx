import { Button, Group, Stack } from "@mantine/core";
import type { UseFormReturnType } from "@mantine/form";
import type { ReactNode } from "react";
import { useAction } from "@/api/action";
import { Problem } from "@/api/client";
import { Failure } from "./Notice";

/** Puts the API's complaint beside the field that it names. A fault in a word of a list marks the list. */
export function markField<Values>(form: UseFormReturnType<Values>, error: Error, prefix = ""): void {
  if (!(error instanceof Problem && error.invalid?.field.startsWith(prefix))) return;
  const path = error.invalid.field
    .slice(prefix.length)
    .replace(/\[\d+\]$/, "")
    .replace(/\[(\d+)\]/g, ".$1");
  form.setFieldError(path, error.invalid.problem);
}

interface Props<Values, Result> {
  form: UseFormReturnType<Values>;
  verb: string;
  action: (values: Values) => Promise<Result>;
  /** What the user is told afterwards. */
  done?: string | ((result: Result) => string);
  then?: (result: Result) => void;
  children: ReactNode;
}

/** A form that takes effect at once. */
export function ActionForm<Values, Result>({
  form,
  verb,
  action,
  done,
  then,
  children,
}: Props<Values, Result>): ReactNode {
  const change = useAction(action, done);
  const submit = (values: Values) =>
    change.mutate(values, {
      onSuccess: (result) => then?.(result),
      onError: (error) => markField(form, error),
    });
  return (
    <form onSubmit={form.onSubmit(submit)}>
      <Stack>
        {children}
        <Failure error={change.error} />
        <Group justify="end">
          <Button type="submit" loading={change.isPending}>
            {verb}
          </Button>
        </Group>
      </Stack>
    </form>
  );
}

import { Button, Fieldset, Group, Modal, Stack, Text } from "@mantine/core";
import type { UseFormReturnType } from "@mantine/form";
import { useWindowEvent } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useRef } from "react";
import { useBlocker, useNavigate } from "react-router-dom";
import type { Config } from "@/api/types";
import { markField } from "@/parts/ActionForm";
import { Failure } from "@/parts/Notice";
import { useMayEdit } from "@/session/identity";
import { useDraft } from "./draft";

interface Props<Values> {
  form: UseFormReturnType<Values>;
  /** The path of the form's values in the configuration, such as `sites.shop.`. */
  prefix: string;
  /** What the form shows of a configuration. */
  read: (config: Config) => Values;
  save: (config: Config, values: Values) => void;
  children: ReactNode;
}

/** A form over a part of the configuration. Saving adds it to the pending change, and leads to its review. */
export function DraftForm<Values>({ form, prefix, read, save, children }: Props<Values>): ReactNode {
  const [{ config, edit }, navigate, mayEdit] = [useDraft(), useNavigate(), useMayEdit()];
  const isSaved = useRef(false);
  const isDirty = () => form.isDirty() && !isSaved.current;
  const blocker = useBlocker(
    ({ currentLocation: from, nextLocation: to }) => isDirty() && from.pathname !== to.pathname,
  );
  useWindowEvent("beforeunload", (event) => isDirty() && event.preventDefault());

  // Until it is edited, the form follows the configuration.
  const seen = useRef(config.data);
  useEffect(() => {
    if (!config.data || config.data === seen.current || form.isDirty()) return;
    seen.current = config.data;
    form.setInitialValues(read(config.data));
    form.reset();
  });

  const saving = useMutation({
    mutationFn: (values: Values) => edit((config) => save(config, structuredClone(values)), seen.current),
    onError: (error) => markField(form, error, prefix),
    onSuccess() {
      isSaved.current = true;
      navigate("/changes");
    },
  });

  return (
    <form onSubmit={form.onSubmit((values) => saving.mutate(values))}>
      {children}
      <Stack className="form-footer" gap="xs" mt="md">
        <Failure error={saving.error} />
        <Group>
          {mayEdit && (
            <Button type="submit" loading={saving.isPending} disabled={!form.isDirty()}>
              Save and review
            </Button>
          )}
          <Text c="dimmed">
            {mayEdit ? "Nothing takes effect until you apply it." : "A viewer cannot change this."}
          </Text>
        </Group>
      </Stack>
      <Modal
        opened={blocker.state === "blocked"}
        onClose={() => blocker.reset?.()}
        title="Leave without saving?"
      >
        <Text>Your edits on this page will be lost.</Text>
        <Group justify="end" mt="md">
          <Button variant="default" data-autofocus onClick={() => blocker.reset?.()}>
            Stay
          </Button>
          <Button color="red.9" onClick={() => blocker.proceed?.()}>
            Leave
          </Button>
        </Group>
      </Modal>
    </form>
  );
}

/** Fields that only an operator can use. */
export function Editable({ children }: { children: ReactNode }): ReactNode {
  return (
    <Fieldset variant="unstyled" disabled={!useMayEdit()} miw={0}>
      <Stack>{children}</Stack>
    </Fieldset>
  );
}

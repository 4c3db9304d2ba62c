import { notifications } from "@mantine/notifications";
import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { refresh } from "./client";

/** A change. When it has succeeded, the screen is read again and the user is told `done`. */
export function useAction<Result, Input = void>(
  change: (input: Input) => Promise<Result>,
  done?: string | ((result: Result) => string),
): UseMutationResult<Result, Error, Input> {
  return useMutation({
    mutationFn: change,
    async onSuccess(result) {
      await refresh();
      if (done)
        notifications.show({ message: typeof done === "string" ? done : done(result), color: "green" });
    },
  });
}

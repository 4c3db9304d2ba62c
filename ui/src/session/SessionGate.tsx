import { Center, Modal } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { answer, client, Problem, SESSION } from "@/api/client";
import type { Schema } from "@/api/types";
import { Loaded } from "@/parts/Loaded";
import { Entrance, SignIn } from "./Entrance";
import { IdentityContext } from "./identity";

async function whoAmI(): Promise<Schema<"Identity"> | null> {
  try {
    return await answer(client.GET("/api/v1/session"));
  } catch (error) {
    if (error instanceof Problem && error.status === 401) return null;
    throw error;
  }
}

/** Shows the console to those who are signed in. If a session ends, their edits stay behind a dialog. */
export function SessionGate({ children }: { children: ReactNode }): ReactNode {
  const session = useQuery({ queryKey: SESSION, queryFn: whoAmI, staleTime: Infinity });
  const [last, setLast] = useState(session.data);
  if (session.data && session.data !== last) setLast(session.data);

  if (!last) {
    return (
      <Center component="main" mih="100vh" p="md">
        <Loaded query={session}>{() => <Entrance />}</Loaded>
      </Center>
    );
  }
  return (
    <IdentityContext value={last} key={last.name}>
      {children}
      <Modal
        opened={session.data === null}
        onClose={() => location.reload()}
        closeOnClickOutside={false}
        closeOnEscape={false}
        withCloseButton={false}
        title="Your session has ended"
        overlayProps={{ blur: 8 }}
        zIndex={1000}
      >
        <SignIn name={last.name} />
      </Modal>
    </IdentityContext>
  );
}

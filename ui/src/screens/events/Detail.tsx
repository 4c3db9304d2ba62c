import { Button, Drawer, Group, SimpleGrid, Stack, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { api } from "@/api/client";
import type { Event } from "@/api/types";
import { micros, time } from "@/format";
import { Loaded } from "@/parts/Loaded";
import { Matches } from "@/parts/Matches";
import { Notice, State } from "@/parts/Notice";
import { Panel } from "@/parts/Page";
import { eventsLink } from "@/parts/scope";
import { To } from "@/parts/To";
import { Assessment } from "./Assessment";
import { FalsePositive } from "./FalsePositive";
import { Request } from "./Request";
import { summary } from "./summary";

function Fact({ name, children }: { name: string; children: ReactNode }): ReactNode {
  return (
    <div>
      <Text c="dimmed" size="xs">
        {name}
      </Text>
      <Text style={{ overflowWrap: "anywhere" }}>{children}</Text>
    </div>
  );
}

function Explanation({ event }: { event: Event }): ReactNode {
  const [isDisputed, dispute] = useState(false);
  const { site, client, country, policy, score, threshold } = event;
  return (
    <Stack>
      <Group justify="space-between" wrap="nowrap" align="start">
        <Text size="md" fw={600} style={{ overflowWrap: "anywhere" }}>
          <State of={event.action} /> {summary(event)}
        </Text>
        {event.action !== "logged" && (
          <Button
            flex="none"
            variant={isDisputed ? "default" : "filled"}
            aria-expanded={isDisputed}
            onClick={() => dispute(!isDisputed)}
          >
            This is a false positive
          </Button>
        )}
      </Group>
      {isDisputed && <FalsePositive id={event.id} />}
      <SimpleGrid cols={3} verticalSpacing="xs">
        <Fact name="Time">{time(event.time)}</Fact>
        <Fact name="Client">
          <To to={eventsLink({ client })}>{client}</To> {country}
        </Fact>
        <Fact name="Status sent">{event.status ?? "none"}</Fact>
        <Fact name="Site">
          <To to={eventsLink({ site })}>{site}</To>
        </Fact>
        <Fact name="Policy">
          <To to={`/policies/${policy}`}>{policy}</To>, revision {event.revision}
        </Fact>
        <Fact name="Inspected in">{micros(event.micros)}</Fact>
      </SimpleGrid>
      <Panel title="Request" about="Secrets are masked. Of a body, only what matched is kept.">
        <Request event={event} />
      </Panel>
      {event.matches.length > 0 && (
        <Panel
          title="Rules"
          about={threshold != null && `They score ${score}, and the policy blocks at ${threshold}.`}
        >
          <Matches matches={event.matches} />
          {event.partial && (
            <Notice tone="info">
              Matching stopped once the block was certain, so other rules may match too.
            </Notice>
          )}
        </Panel>
      )}
      {event.attack_score && <Assessment event={event} />}
    </Stack>
  );
}

function Content({ id }: { id: string }): ReactNode {
  const event = api.useQuery("get", "/api/v1/events/{id}", { params: { path: { id } } });
  return <Loaded query={event}>{(event) => <Explanation event={event} />}</Loaded>;
}

export function Detail({ id, close }: { id?: string; close: () => void }): ReactNode {
  return (
    <Drawer opened={Boolean(id)} onClose={close} position="right" size={800} title={`Event ${id ?? ""}`}>
      {id && <Content key={id} id={id} />}
    </Drawer>
  );
}

import { Group, SimpleGrid, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schema } from "@/api/types";
import { bytes, plural } from "@/format";
import { Notice } from "@/parts/Notice";
import { Panel } from "@/parts/Page";

type Plan = Schema<"HardwarePlan">;

/** The letter says it too, for those who cannot tell the colours apart. */
const USES = [
  { key: "workers", letter: "W", title: "nginx worker", colour: "blue" },
  { key: "dpdk", letter: "D", title: "DPDK", colour: "grape" },
  { key: "learner", letter: "L", title: "learner", colour: "teal" },
  { key: "housekeeping", letter: "H", title: "housekeeping", colour: "orange" },
] as const;

/** The numbers in a list such as `0-3,8`. */
function numbers(cpus: string): number[] {
  return (cpus.match(/[\d-]+/g) ?? []).flatMap((run) => {
    const [first = 0, last = first] = run.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

function Thread({ cpu, plan }: { cpu: number; plan: Plan }): ReactNode {
  const uses = USES.filter(({ key }) => numbers(plan[key]).includes(cpu));
  const ports = Object.keys(plan.queues).filter((port) => plan.queues[port]?.includes(cpu));
  const duties = [...uses.map((it) => it.title), ...ports.map((port) => `a queue of ${port}`)];
  const label = `Processor ${cpu}: ${duties.join(", ") || "idle"}`;
  return (
    <div
      role="img"
      aria-label={label}
      title={label}
      className="thread figure"
      data-has-queue={ports.length > 0 || undefined}
      style={{ background: `var(--mantine-color-${uses[0]?.colour ?? "gray"}-light)` }}
    >
      {cpu} <b>{uses.map((it) => it.letter).join("")}</b>
    </div>
  );
}

function Node({
  node,
  status: { plan, topology },
}: {
  node: Schema<"NumaNode">;
  status: Schema<"SystemStatus">;
}): ReactNode {
  const pages = plan.huge_pages.find((it) => it.node === node.id)?.pages ?? 0;
  const ports = (topology.ports ?? []).filter((it) => (it.node ?? topology.nodes[0]?.id) === node.id);
  const port = ({ name }: Schema<"NetworkPort">) => {
    const queues = plan.queues[name];
    return queues ? `${name} (outside, ${plural(queues.length, "queue")})` : name;
  };
  return (
    <Stack gap="xs" className="panel" role="group" aria-label={`Node ${node.id}`}>
      <Text>
        <b>
          Socket {node.socket}, node {node.id}:
        </b>{" "}
        {bytes(node.megabytes * 2 ** 20)}, with {plural(pages, "huge page")}
      </Text>
      <Group gap={6}>
        {node.cores.map((core) => (
          <Stack key={core} gap={1}>
            {numbers(core).map((cpu) => (
              <Thread key={cpu} cpu={cpu} plan={plan} />
            ))}
          </Stack>
        ))}
      </Group>
      <Text size="xs">Ports: {ports.map(port).join(", ") || "none"}</Text>
    </Stack>
  );
}

export function Hardware({ status }: { status: Schema<"SystemStatus"> }): ReactNode {
  const { plan, topology } = status;
  const about = `Profile ${plan.profile}, with the filter in ${plan.backend.toUpperCase()} and rules matched with ${topology.instructions.toUpperCase()}.`;
  return (
    <Panel title="Hardware" about={about}>
      {status.has_other_plan && (
        <Notice tone="info">The settings ask for another plan. It applies after a reboot.</Notice>
      )}
      <SimpleGrid cols={Math.min(2, topology.nodes.length)}>
        {topology.nodes.map((node) => (
          <Node key={node.id} node={node} status={status} />
        ))}
      </SimpleGrid>
      <Text c="dimmed" size="xs">
        Each column is a core. {USES.map(({ letter, title }) => `${letter}: ${title}`).join(", ")}. A line
        below marks a queue of an outside port.
      </Text>
    </Panel>
  );
}

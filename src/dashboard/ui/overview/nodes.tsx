import type { NodeOverview } from "../../api/overview.types.ts";
import { Badge, bytes, duration, Table, Time } from "../kit/index.ts";

function Standing({ node: { state, leads } }: { node: NodeOverview }) {
  if (state !== "running") return <Badge tone="bad">{state === "lost" ? "Lost" : "Frozen"}</Badge>;
  return <Badge tone="good">{leads ? "Leads" : "Running"}</Badge>;
}

/** The nodes of a cluster that serve one profile. */
export function Nodes({ profile, nodes, now }: { profile: string; nodes: NodeOverview[]; now: number }) {
  if (nodes.length === 0) return null;
  const describe = ({ state, startedAt, memory, pid }: NodeOverview): string =>
    [...(state === "lost" ? [] : [`up ${duration(Math.max(0, now - startedAt))}`, bytes(memory)]), `pid ${pid}`].join(
      " · ",
    );
  return (
    <Table
      label={`Nodes of profile ${profile}`}
      rows={nodes}
      keyOf={({ name }) => name}
      columns={[
        { title: "Node", phone: "bare", cell: ({ name }) => <strong>{name}</strong> },
        { title: "State", phone: "bare", cell: (node) => <Standing node={node} /> },
        { title: "Process", cell: describe },
        { title: "Version", cell: ({ version }) => version },
        { title: "Last report", cell: ({ heardAt }) => <Time at={heardAt} /> },
      ]}
    />
  );
}

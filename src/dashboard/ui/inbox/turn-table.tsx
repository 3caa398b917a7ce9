import type { TurnRow } from "../../api/inbox.types.ts";
import { type Column, duration, href, Icon, Table, Time } from "../kit/index.ts";
import { useSeveralProfiles } from "../lib/profile.ts";
import type { Selection } from "./selection.ts";
import { nameOf, originOf, STATUSES, StatusBadge } from "./status.tsx";

function pickColumn(turns: TurnRow[], selection: Selection): Column<TurnRow> {
  const picked = turns.filter(selection.has).length;
  return {
    title: "Select",
    kind: "pick",
    head: (
      <label>
        <input
          type="checkbox"
          checked={picked === turns.length}
          indeterminate={picked > 0 && picked < turns.length}
          onChange={({ currentTarget }) => selection.set(turns, currentTarget.checked)}
        />
        <span class="pick-all">Select all on this page</span>
      </label>
    ),
    cell: (turn) => (
      <label>
        <input
          type="checkbox"
          aria-label={`Select ${nameOf(turn)}`}
          checked={selection.has(turn)}
          onChange={({ currentTarget }) => selection.set([turn], currentTarget.checked)}
        />
      </label>
    ),
  };
}

function Message({ turn }: { turn: TurnRow }) {
  return (
    <>
      <a class="row-link" href={href(["inbox", turn.id])}>
        <span
          class={turn.parentId ? "clip child" : "clip"}
          title={turn.parentId ? "Started by another turn" : undefined}
        >
          {turn.parentId && <Icon name="child" />}
          {nameOf(turn)}
        </span>
      </a>
      {turn.cause && (
        <p class={`clip small ${turn.status === "parked" ? "toned" : "muted"} ${STATUSES[turn.status].tone}`}>
          {turn.cause}
        </p>
      )}
    </>
  );
}

export function TurnTable({ label, turns, selection }: { label: string; turns: TurnRow[]; selection?: Selection }) {
  const namesProfiles = useSeveralProfiles();
  const took = ({ finishedAt, receivedAt }: TurnRow) =>
    finishedAt && <span class="muted">{duration(finishedAt - receivedAt)}</span>;
  const columns: (Column<TurnRow> | false)[] = [
    selection !== undefined && pickColumn(turns, selection),
    { title: "Status", phone: "bare", cell: (turn) => <StatusBadge turn={turn} /> },
    { title: "Message", kind: "main", cell: (turn) => <Message turn={turn} /> },
    { title: "From", phone: "bare", cell: (turn) => <span class="origin muted">{originOf(turn)}</span> },
    namesProfiles && { title: "Profile", phone: "hidden", cell: ({ profile }) => <span class="muted">{profile}</span> },
    { title: "Took", kind: "number", phone: "hidden", cell: took },
    {
      title: "Received",
      kind: "number",
      phone: "bare",
      cell: ({ receivedAt }) => (
        <span class="muted">
          <Time at={receivedAt} />
        </span>
      ),
    },
  ];
  return (
    <Table
      label={label}
      columns={columns}
      rows={turns}
      keyOf={({ id }) => id}
      isSelected={(turn) => selection?.has(turn) ?? false}
    />
  );
}

import type { Mask } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { listProfiles } from "../../home/paths.ts";
import { STARTS } from "../../kanban/moves.ts";
import type { Status, Task, TaskEvent } from "../../kanban/types.ts";
import type { Dossier } from "../../kanban/view.ts";
import { workspaceOf } from "../../kanban/workspace.ts";
import type { Move, TaskCard, TaskDetail } from "./board.types.ts";

const MOST_LISTED = 100;

export function cardOf({ id, status, assignee, priority, moved_at, details }: Task): TaskCard {
  return { id, status, assignee, priority, title: details.title, movedAt: moved_at };
}

/** Those that would change something. For a held task, `promote` is the same as `unblock`. */
function movesFrom(status: Status): Move[] {
  const starts: Record<Move, readonly Status[]> = STARTS;
  const all = (Object.keys(starts) as Move[]).filter((move) => starts[move].includes(status));
  return all.filter(
    (move) => !(move === "promote" && all.includes("unblock")) && !(move === "block" && status === "blocked"),
  );
}

function wordsOf({ payload }: TaskEvent): string {
  return Object.entries(payload)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(", ");
}

export function detailOf(
  { task, why, parents, children, runs, events }: Dossier,
  root: string,
  mask: Mask,
): TaskDetail {
  const { body, result, created_by, skills, workspace_kind, last_failure_error } = task.details;
  const comments = events.filter(({ kind }) => kind === "commented");
  const others = events.filter(({ kind }) => kind !== "commented");
  const latest = <T>(list: T[]): T[] => list.slice(-MOST_LISTED);
  return {
    ...{ ...cardOf(task), board: task.board, body, skills, createdAt: task.created_at, createdBy: created_by },
    result: result ?? runs.findLast(({ outcome }) => outcome === "completed")?.summary,
    workspace: `${workspace_kind}, ${workspaceOf(root, task)}`,
    ...{ failures: task.failures, lastFailure: last_failure_error },
    ...{ why: latest(why), moves: movesFrom(task.status), profiles: listProfiles(root) },
    ...{ parents: latest(parents).map(cardOf), children: latest(children).map(cardOf) },
    runs: latest(runs).map(({ id, turn_id, profile, outcome, started_at, ended_at, error, summary }) => ({
      ...{ id, profile, outcome, turnId: turn_id, at: started_at, endedAt: ended_at },
      text: oneLine(mask(error ?? summary ?? "")) || undefined,
    })),
    comments: latest(comments).map(({ at, payload }) => ({
      at,
      author: String(payload.author),
      body: String(payload.body),
    })),
    events: latest(others).map((event) => ({ at: event.at, kind: event.kind, detail: oneLine(mask(wordsOf(event))) })),
    isCut: [parents, children, runs, comments, others].some(({ length }) => length > MOST_LISTED),
  };
}

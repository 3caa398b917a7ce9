import { UserError } from "../../base/errors.ts";
import { openForWork } from "../../health/left-behind.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import type { Home } from "../../home/paths.ts";
import { readBoard } from "../../kanban/boards.ts";
import { readTask } from "../../kanban/records.ts";
import type { Board, Db, Task } from "../../kanban/types.ts";
import { hasLedger } from "../../store/open.ts";
import type { Store } from "../../store/store.ts";
import { requireHome } from "../context.ts";
import type { Options } from "../output.ts";

export interface BoardOptions extends Options {
  board?: string;
}

/** For a command that changes the board. It creates the ledger where there is none. */
export async function withBoard<T>(options: Options, work: (store: Store, home: Home) => Promise<T>): Promise<T> {
  const home = requireHome(options);
  const store = await openForWork(ledgerOf(home));
  try {
    return await work(store, home);
  } finally {
    await store.close();
  }
}

/** Looking creates no ledger. Undefined when there is none. */
export async function readingBoard<T>(
  options: BoardOptions,
  work: (db: Db, home: Home) => Promise<T>,
): Promise<T | undefined> {
  if (!hasLedger(ledgerOf(requireHome(options)))) return undefined;
  return withBoard(options, (store, home) => work(store.read, home));
}

export async function readingTask(
  options: BoardOptions,
  id: string,
  work: (db: Db, task: Task, home: Home) => Promise<void>,
): Promise<void> {
  const found = await readingBoard(options, async (db, home) => [
    await work(db, await namedTask(db, options, id), home),
  ]);
  if (!found) throw new UserError(`There is no task "${id}": the board is empty.`);
}

export function chosenBoard(db: Db, { board }: BoardOptions): Promise<Board> {
  return readBoard(db, board ?? process.env.HERMES_KANBAN_BOARD);
}

/** An id is enough to find a task on any board, but it must not contradict `--board`. */
export async function namedTask(db: Db, { board }: BoardOptions, id: string): Promise<Task> {
  const task = await readTask(db, id);
  if (board && (await readBoard(db, board)).slug !== task.board)
    throw new UserError(`${task.id} is on the board ${task.board}, not on ${board}.`);
  return task;
}

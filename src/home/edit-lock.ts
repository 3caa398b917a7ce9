import { basename } from "node:path";
import { UserError } from "../base/errors.ts";
import { SECOND } from "../base/time.ts";

/** Its holder may be idle for 10 s, while it waits for the lock of the folder. */
const LOCK = { name: "edit", patienceMs: 15 * SECOND, idleLimitMs: 12 * SECOND };
/** They hold the database's address, so they must be mendable while it cannot be reached. */
const SETTINGS = ["config.yaml", ".env"];

type FindDatabase = () => Promise<string | undefined>;

let findDatabase: FindDatabase | undefined;
let lastEdit: Promise<unknown> = Promise.resolve();

/** A process works on one root home, and says here how to find that home's PostgreSQL, if it has one. */
export function lockEditsIn(find: FindDatabase): void {
  findDatabase = find;
}

/** Nodes share the home, and a network file system may not honour file locks. So their edits take a lock in PostgreSQL. */
export async function besideOtherNodes<T>(path: string, work: () => Promise<T>): Promise<T> {
  const isSettings = SETTINGS.includes(basename(path));
  let hasBegun = false;
  try {
    const url = await findDatabase?.();
    const begin = (): Promise<T> => {
      hasBegun = true;
      return work();
    };
    return await (url ? inTurn(url, begin) : begin());
  } catch (error) {
    if (hasBegun || !isSettings || !(error instanceof UserError)) throw error;
    return work();
  }
}

/** One at a time, since each edit that waits at the server takes up a connection. */
function inTurn<T>(url: string, work: () => Promise<T>): Promise<T> {
  const edit = lastEdit.then(async () => (await import("../base/postgres.ts")).whileLocked(url, LOCK, work));
  lastEdit = Promise.allSettled([edit]);
  return edit;
}

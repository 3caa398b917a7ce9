import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { hasCode, isSystemError } from "../base/errors.ts";
import { UnreadableFile } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import { asMapping } from "../base/records.ts";
import type { Connection } from "../base/sqlite.ts";
import { DAY } from "../base/time.ts";
import { parseJsonFile } from "../home/layers.ts";
import type { Home } from "../home/paths.ts";
import { column, columnsOf, rows } from "../store/inspect.ts";

export const stateDatabase = (home: Home): string => join(home.dir, "state.db");
export const routesFile = (home: Home): string => join(home.dir, "sessions", "sessions.json");

/** Which session a chat goes on in. */
export interface SessionRoute {
  key: string;
  sessionId: string;
  /** Later versions keep routes in a table, and sessions.json as its mirror. */
  keptIn: "file" | "table";
}

/**
 * The entries of sessions.json, by route. Not through `readText`, whose limit a busy gateway's index outgrows.
 * @throws UserError
 */
export function readRouteIndex(home: Home): [key: string, entry: unknown][] {
  const path = routesFile(home);
  try {
    const index = parseJsonFile(path, new TextDecoder().decode(readFileSync(path)));
    return Object.entries(index).filter(([key]) => !key.startsWith("_"));
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR")) return [];
    throw isSystemError(error) ? new UnreadableFile(path, `cannot be read (${error.message})`, error) : error;
  }
}

/** @throws UserError when sessions.json cannot be read. */
export function readRoutes(home: Home, db: Connection): SessionRoute[] {
  const entries = readRouteIndex(home);
  const hasTable = columnsOf(db, "gateway_routing").length > 0;
  const stored = hasTable
    ? rows<{ session_key: string; entry_json: string }>(db, "SELECT session_key, entry_json FROM gateway_routing")
    : [];
  const route = (key: string, entry: unknown, keptIn: SessionRoute["keptIn"]): SessionRoute => ({
    key,
    sessionId: String(asMapping(entry).session_id),
    keptIn,
  });
  return [
    ...entries.map(([key, entry]) => route(key, entry, "file")),
    ...stored.map((row) => route(row.session_key, parseJsonObject(row.entry_json), "table")),
  ];
}

export function sessionFate(db: Connection, id: string): "open" | "ended" | "gone" {
  const [ended] = column(db, "SELECT ended_at IS NOT NULL OR end_reason IS NOT NULL FROM sessions WHERE id = ?", id);
  return ended === undefined ? "gone" : ended ? "ended" : "open";
}

const HAS_MESSAGES = "EXISTS (SELECT 1 FROM messages WHERE session_id = sessions.id)";

/** Sessions over a day old that hold nothing, and that nothing refers to. */
export function emptySessions(home: Home, db: Connection): string[] {
  const referrers = ["session_admissions", "worker_executions"].filter((table) =>
    columnsOf(db, table).includes("session_id"),
  );
  const conditions = [
    `started_at < ? AND NOT ${HAS_MESSAGES}`,
    ...(columnsOf(db, "sessions").includes("archived") ? ["NOT archived"] : []),
    ...referrers.map((table) => `NOT EXISTS (SELECT 1 FROM ${table} WHERE session_id = sessions.id)`),
  ];
  const routed = new Set(readRoutes(home, db).map(({ sessionId }) => sessionId));
  // Up to 0.13, a transcript file can be the only copy of a session's messages.
  const hasTranscript = (id: string): boolean =>
    !!statSync(join(home.dir, "sessions", `${id}.jsonl`), { throwIfNoEntry: false })?.size;
  const ids = column<string>(
    db,
    `SELECT id FROM sessions WHERE ${conditions.join(" AND ")}`,
    (Date.now() - DAY) / 1000,
  );
  return ids.filter((id) => !routed.has(id) && !hasTranscript(id));
}

export function deleteSessions(db: Connection, ids: readonly string[]): void {
  const list = JSON.stringify(ids);
  rows(
    db,
    "UPDATE sessions SET parent_session_id = NULL WHERE parent_session_id IN (SELECT value FROM json_each(?))",
    list,
  );
  rows(db, "DELETE FROM sessions WHERE id IN (SELECT value FROM json_each(?))", list);
}

export function untitledSessions(db: Connection): string[] {
  return column(
    db,
    `SELECT id FROM sessions WHERE coalesce(trim(title), '') = '' AND ${HAS_MESSAGES} ORDER BY started_at`,
  );
}

/** Names each after the start of its first message. Titles are unique, so repeats are numbered. */
export function nameSessions(db: Connection, ids: readonly string[], clean: (text: string) => string): void {
  const taken = new Set(column<string>(db, "SELECT title FROM sessions WHERE title IS NOT NULL"));
  const repeats = new Map<string, number>();
  const firstMessage = db.prepare(
    "SELECT substr(content, 1, 400) AS text FROM messages WHERE session_id = ? AND role = 'user' ORDER BY id LIMIT 1",
  );
  const rename = db.prepare("UPDATE sessions SET title = ? WHERE id = ?");
  for (const id of ids) {
    const text = clean(String(firstMessage.get(id)?.text ?? ""));
    // A message that starts with a bracket is a skill's text or an error stub, and says nothing of the session.
    const base = /^[^[]/.test(text) ? [...text].slice(0, 60).join("").trim() : `Session ${id.slice(0, 60)}`;
    let title = base;
    while (taken.has(title)) {
      repeats.set(base, (repeats.get(base) ?? 1) + 1);
      title = `${base} (${repeats.get(base)})`;
    }
    taken.add(title);
    rename.run(title, id);
  }
}

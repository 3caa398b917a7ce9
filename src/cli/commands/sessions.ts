import { createWriteStream, existsSync, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { hasCode, isSystemError, UserError } from "../../base/errors.ts";
import { formatBytes, oneLine, plural } from "../../base/text.ts";
import { formatLocalTime } from "../../base/time.ts";
import { listSessions, openingOf, SUMMED, type Totals, totalsBySource } from "../../sessions/list.ts";
import { readSession } from "../../sessions/records.ts";
import { parseRoles } from "../../sessions/rows.ts";
import { searchIndexOf } from "../../sessions/search/index.ts";
import type { Query } from "../../sessions/search/types.ts";
import { readTranscript } from "../../sessions/transcript.ts";
import { ledgerBytes } from "../../store/dialect.ts";
import { isoTime, type Options, print, printJson, remark, table } from "../output.ts";
import { Progress } from "../progress.ts";
import { withSessions } from "./sessions-context.ts";
import { describeEntry, describeSession, entryJson, exportLine, figure, sessionJson } from "./sessions-forms.ts";

const MOST_HITS = 1000;

interface Filters extends Options {
  source?: string;
}

const minute = (time: number): string => formatLocalTime(time).slice(0, 16);

export function list({ source, limit, ...options }: Filters & { limit: number }): Promise<void> {
  return withSessions(options, async ({ store, profile, mask, suggestImport }) => {
    const found = store
      ? await listSessions(store.read, { profile, source, limit: limit ? limit + 1 : undefined })
      : [];
    const shown = [];
    for (const session of found.slice(0, limit || undefined)) {
      shown.push({ session, preview: store ? oneLine(mask(await openingOf(store.read, session.key)), 60) : "" });
    }
    const rows = shown.map(({ session: { id, source, title, ...counts }, preview }) => [
      ...[
        id,
        source,
        minute(counts.active_at),
        figure(counts.messages),
        figure(counts.input_tokens + counts.output_tokens),
      ],
      title ? oneLine(mask(title), 60) : preview,
    ]);
    if (options.json) printJson(shown.map(({ session, preview }) => ({ ...sessionJson(session, mask), preview })));
    else
      print(
        rows.length > 0
          ? table([["ID", "SOURCE", "LAST ACTIVE", "MESSAGES", "TOKENS", "TITLE"], ...rows])
          : "No sessions.",
      );
    if (found.length > shown.length) remark("There are more. --limit 0 lists them all.");
    await suggestImport();
  });
}

export function show(options: Options & { full?: boolean }, name: string): Promise<void> {
  return withSessions(options, async ({ find, mask }) => {
    const { session, store } = await find(name);
    const entries = await readTranscript(store.read, session.key);
    if (options.json)
      return printJson({ ...sessionJson(session, mask), messages: entries.map((entry) => entryJson(entry, mask)) });
    print(describeSession(session, mask));
    for (const entry of entries) {
      const text = describeEntry(entry, mask, options.full ?? false);
      if (text) print(text);
    }
  });
}

interface SearchOptions extends Filters {
  role?: string;
  sort: Query["order"];
  limit: number;
}

export function search({ source, role = "", sort, limit, ...options }: SearchOptions, words: string[]): Promise<void> {
  if (limit < 1 || limit > MOST_HITS) throw new UserError(`--limit must be from 1 to ${MOST_HITS}.`);
  return withSessions(options, async ({ store, home, profile, secrets, mask, suggestImport }) => {
    const query = {
      profile,
      text: words.join(" "),
      source,
      roles: parseRoles(role),
      order: sort,
      limit: limit + 1,
      secrets,
    };
    const [index, progress] = [searchIndexOf(home), new Progress()];
    const { hits, caveats } = store
      ? await index.search(query, Number.POSITIVE_INFINITY, progress.indexing).finally(() => progress.clear())
      : { hits: [], caveats: [] };
    await index.close();
    const results = [];
    for (const { id, role, at, snippet, session: key } of hits.slice(0, limit)) {
      const session = store && (await readSession(store.read, key));
      const title = session?.title ? mask(session.title) : null;
      if (session)
        results.push({ session_id: session.id, title, source: session.source, message_id: id, role, at, snippet });
    }
    const blocks = results.map(
      (hit) => `${[hit.session_id, minute(hit.at), hit.role, hit.title].filter(Boolean).join("  ")}\n  ${hit.snippet}`,
    );
    if (options.json) printJson(results.map((hit) => ({ ...hit, at: isoTime(hit.at) })));
    else print(blocks.join("\n\n") || "No message matches.");
    for (const caveat of hits.length > limit ? ["There are more. Add a word, or raise --limit."] : caveats)
      remark(mask(caveat));
    await suggestImport();
  });
}

export function exportTo(
  { source, sessionId, ...options }: Filters & { sessionId?: string },
  file: string,
): Promise<void> {
  return withSessions(options, async ({ store, profile, mask, find }) => {
    const all = sessionId
      ? [(await find(sessionId)).session]
      : store
        ? await listSessions(store.read, { profile, source })
        : [];
    const sessions = all.filter((session) => session.source === (source ?? session.source));
    async function* lines(): AsyncGenerator<string> {
      for (const session of sessions) {
        if (store) yield exportLine(session, await readTranscript(store.read, session.key, true), mask);
      }
    }
    if (file === "-") {
      return pipeline(lines, process.stdout, { end: false }).catch((error: unknown) => {
        // The reader has gone, as `head` does.
        if (!hasCode(error, "EPIPE")) throw error;
      });
    }
    const path = resolve(file);
    await writeWhole(path, lines());
    if (options.json) printJson({ file: path, sessions: sessions.length });
    else print(`Wrote ${plural(sessions.length, "session")} to ${path}.`);
  });
}

/** An earlier export stays until the new one is complete. A device or a pipe is written as it is. */
async function writeWhole(path: string, lines: AsyncIterable<string>): Promise<void> {
  if (/\.db(-wal|-shm)?$/.test(path)) throw new UserError(`${path} is named like a database. Export to a .jsonl file.`);
  const isFile = !existsSync(path) || (statSync(path).isFile() && !path.startsWith("/dev/"));
  const draft = isFile ? `${path}.${process.pid}.tmp` : path;
  try {
    await pipeline(lines, createWriteStream(draft, { mode: 0o600 }));
    if (isFile) await rename(draft, path);
  } catch (error) {
    if (isFile && existsSync(draft)) await rm(draft);
    throw isSystemError(error)
      ? new UserError(`${path} could not be written: ${error.message}`, { cause: error })
      : error;
  }
}

export function stats(options: Options): Promise<void> {
  return withSessions(options, async ({ store, profile, suggestImport }) => {
    const sources = store ? await totalsBySource(store.read, profile) : [];
    const columns = ["sessions", ...SUMMED] as const;
    const sum = (name: Exclude<keyof Totals, "source">): number => sources.reduce((total, row) => total + row[name], 0);
    const bytes = store ? await ledgerBytes(store.read) : 0;
    if (options.json)
      printJson({ ...Object.fromEntries(columns.map((name) => [name, sum(name)])), sources, database_bytes: bytes });
    else {
      const rows = sources.map((row) => [row.source, ...columns.map((name) => figure(row[name]))]);
      const heading = ["SOURCE", "SESSIONS", "MESSAGES", "TOOL CALLS", "TOKENS IN", "OUT", "CACHED"];
      print(table([heading, ...rows, ["total", ...columns.map((name) => figure(sum(name)))]]));
      if (store) print("", `The ledger of all profiles takes ${formatBytes(bytes)}.`);
    }
    await suggestImport();
  });
}

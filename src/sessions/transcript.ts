import type { Db } from "./records.ts";
import { type Entry, SPOKEN_TYPES, toEntry } from "./rows.ts";

export type { Entry };

/**
 * Every message of a session, oldest first, also those that were summarised or taken back. Nothing is masked yet.
 * @param withImages also reads the images, which are large.
 */
export async function readTranscript(db: Db, key: string, withImages = false): Promise<Entry[]> {
  const rows = await db
    .selectFrom("steps")
    .select(["id", "at", "type", "data"])
    .$if(withImages, (query) => query.select("setup"))
    .where("session", "=", key)
    .orderBy("id")
    .execute();
  const entries: Entry[] = [];
  for (const row of rows) {
    if (row.type === "rewind" || (row.type === "prompt" && JSON.parse(row.data).replaces)) {
      const from = entries.findLastIndex(({ role, rewound }) => role === "user" && !rewound);
      for (const entry of from < 0 ? [] : entries.slice(from)) entry.rewound = true;
    }
    const entry = toEntry(row);
    if (entry) entries.push(entry);
  }
  return entries;
}

/** Up to `count` messages from the step `id` on, or before it. Oldest first. */
export async function readBeside(
  db: Db,
  key: string,
  side: "before" | "from",
  id: number,
  count: number,
): Promise<Entry[]> {
  const rows = await db
    .selectFrom("steps")
    .select(["id", "at", "type", "data"])
    .where("session", "=", key)
    .where("id", side === "before" ? "<" : ">=", id)
    .where("type", "in", SPOKEN_TYPES)
    .orderBy("id", side === "before" ? "desc" : "asc")
    .limit(count)
    .execute();
  return rows.flatMap((row) => toEntry(row) ?? []).sort((a, b) => a.id - b.id);
}

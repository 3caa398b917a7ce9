import { messageOf } from "../base/errors.ts";
import { type Connection, isDamage, quoteName } from "../base/sqlite.ts";
import { plural } from "../base/text.ts";
import { column, rows, type SchemaObject, schemaOf } from "../store/inspect.ts";

// Hermes's two FTS5 indexes over `messages`. An index reads that table (0.11), keeps its own copy of the text
// (0.13 to 0.18), or reads a view (later).

export const SEARCH_INDEXES = ["messages_fts", "messages_fts_trigram"] as const;
export type IndexName = (typeof SEARCH_INDEXES)[number];

const TRIGGERS = ["insert", "delete", "update"] as const;

/** The text that an index with its own copy holds for a message. */
const indexedText = (row: string): string =>
  ["content", "tool_name", "tool_calls"].map((name) => `COALESCE(${row}.${name}, '')`).join(" || ' ' || ");

/** What the index reads its text from, unless it keeps its own copy. */
function sourceOf({ sql }: SchemaObject): { table: string; id: string } | undefined {
  const table = /\bcontent\s*=\s*['"]?(\w+)/i.exec(sql)?.[1];
  return table ? { table, id: /\bcontent_rowid\s*=\s*['"]?(\w+)/i.exec(sql)?.[1] ?? "rowid" } : undefined;
}

/** Kerux can write the triggers of the two layouts that index one column. Hermes restores the later ones itself. */
function missingTriggers(schema: readonly SchemaObject[], index: SchemaObject): (typeof TRIGGERS)[number][] {
  if (/\btool_name\b/.test(index.sql)) return [];
  return TRIGGERS.filter(
    (event) => !schema.some(({ type, name }) => type === "trigger" && name === `${index.name}_${event}`),
  );
}

const hasTriggers = (schema: readonly SchemaObject[], name: string): boolean =>
  TRIGGERS.some((event) => schema.some((object) => object.name === `${name}_${event}`));

/** Later versions rebuild in the background, and say so. */
export function isRebuildPending(db: Connection): boolean {
  if (!schemaOf(db).some(({ name }) => name === "state_meta")) return false;
  return (
    column(db, "SELECT 1 FROM state_meta WHERE key IN ('fts_rebuild_high_water', 'fts_rebuild_progress', 'fts_stale')")
      .length > 0
  );
}

/** What is wrong with one index. It only reads. `thorough` also compares the text and walks the index itself. */
export function indexFaults(db: Connection, name: IndexName, thorough: boolean): string[] {
  const schema = schemaOf(db);
  const index = schema.find((object) => object.type === "table" && object.name === name);
  if (!index)
    return hasTriggers(schema, name) ? [`${name} is gone and its triggers remain, so saving a message fails`] : [];

  const faults = missingTriggers(schema, index).map((event) => `the trigger ${name}_${event} is missing`);
  const source = sourceOf(index);
  const wanted = `SELECT ${source?.id ?? "id"} AS id FROM ${source?.table ?? "messages"}`;
  // Not count(*) on the index: where that reads the messages table, it always looks right.
  const held = `SELECT id FROM ${name}_docsize`;
  const count = (query: string): number => Number(column(db, `SELECT count(*) FROM (${query})`)[0]);
  const fingerprint = (query: string): string =>
    JSON.stringify(rows(db, `SELECT count(*), total(id), total(id * id % 1000003) FROM (${query})`));
  try {
    if (fingerprint(wanted) !== fingerprint(held)) {
      const [missing, orphans] = [count(`${wanted} EXCEPT ${held}`), count(`${held} EXCEPT ${wanted}`)];
      if (missing > 0) faults.push(`${name} lacks ${missing} of ${plural(count(wanted), "message")}`);
      if (orphans > 0) faults.push(`${name} holds ${plural(orphans, "row")} with no message`);
    }
    if (thorough && !source) {
      const stale = count(
        `SELECT 1 FROM messages m JOIN ${name}_content c ON c.id = m.id WHERE c.c0 IS NOT ${indexedText("m")}`,
      );
      if (stale > 0) faults.push(`${name} holds outdated text for ${plural(stale, "message")}`);
    }
    if (thorough) faults.push(...column<string>(db, `PRAGMA integrity_check(${name})`).filter((line) => line !== "ok"));
  } catch (error) {
    if (!isDamage(error)) throw error;
    faults.push(`${name} cannot be read: ${messageOf(error)}`);
  }
  return faults;
}

/** Fills an index from its source. The `rebuild` command alone only rereads an index's own copy, gaps and all. */
export function refillIndex(db: Connection, index: SchemaObject): void {
  const name = quoteName(index.name);
  db.exec(`INSERT INTO ${name}(${name}) VALUES ('rebuild')`);
  if (sourceOf(index)) return;
  db.exec(
    `DELETE FROM ${name}; INSERT INTO ${name}(rowid, content) SELECT id, ${indexedText("messages")} FROM messages`,
  );
}

export function canRefill(index: SchemaObject): boolean {
  return sourceOf(index) !== undefined || SEARCH_INDEXES.some((name) => name === index.name);
}

/** Mends both indexes. Call it inside a transaction. */
export function rebuildIndexes(db: Connection): void {
  for (const name of SEARCH_INDEXES) {
    const find = (): SchemaObject | undefined =>
      schemaOf(db).find((object) => object.type === "table" && object.name === name);
    if (!find() && hasTriggers(schemaOf(db), name)) {
      db.exec(`CREATE VIRTUAL TABLE ${name} USING fts5(${columnsForTriggers(schemaOf(db), name)})`);
    }
    const index = find();
    if (!index) continue;
    const readsMessages = sourceOf(index) !== undefined;
    const add = `INSERT INTO ${name}(rowid, content) VALUES (new.id, ${readsMessages ? "new.content" : indexedText("new")});`;
    const remove = readsMessages
      ? `INSERT INTO ${name}(${name}, rowid, content) VALUES ('delete', old.id, old.content);`
      : `DELETE FROM ${name} WHERE rowid = old.id;`;
    const bodies = { insert: add, delete: remove, update: `${remove} ${add}` };
    for (const event of missingTriggers(schemaOf(db), index)) {
      db.exec(`CREATE TRIGGER ${name}_${event} AFTER ${event.toUpperCase()} ON messages BEGIN ${bodies[event]} END`);
    }
    refillIndex(db, index);
  }
}

/** The triggers that outlived an index show which layout it had. */
function columnsForTriggers(schema: readonly SchemaObject[], name: IndexName): string {
  const tokenizer = name === "messages_fts_trigram" ? ", tokenize='trigram'" : "";
  const triggers = TRIGGERS.map(
    (event) => schema.find((object) => object.name === `${name}_${event}`)?.sql ?? "",
  ).join();
  const columns = new RegExp(`${name}\\s*\\(\\s*rowid\\s*,([^)]*)\\)`).exec(triggers)?.[1]?.trim() ?? "content";
  const source =
    schema.find((object) => object.name === `${name}_src`)?.name ??
    (triggers.includes("'delete'") ? "messages" : undefined);
  return `${columns}${source ? `, content='${source}', content_rowid='id'` : ""}${tokenizer}`;
}

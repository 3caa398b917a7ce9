import { createHash } from "node:crypto";
import { UserError } from "../base/errors.ts";
import { MAX_TEXT_FILE_BYTES, readText } from "../base/files.ts";
import { formatJson, type Json, JsonError, type JsonObject, parseJson, toPlain } from "../base/json.ts";
import { asMapping, type Mapping } from "../base/records.ts";
import { oneLine } from "../base/text.ts";
import { editFile } from "../home/edit.ts";
import { FileError } from "../home/file-error.ts";
import { besideHermes } from "../home/flock.ts";
import type { Home } from "../home/paths.ts";
import { cronPath, jobsFile } from "./paths.ts";
import { formatTime, type Zone } from "./zone.ts";

/** One entry of jobs.json, valid or not. */
export interface Entry {
  /** For a hand-written job that has none, it follows from the job, so that every reader finds the same. */
  id: string;
  name: string;
  record: Mapping;
  /** Why it cannot be a job, whatever its fields say. */
  flaw?: string | undefined;
}

/** The file while it is being changed. What is not touched stays as it was written. */
export class JobList {
  readonly #root: JsonObject;
  readonly #items: Json[];
  readonly entries: Entry[];
  isChanged = false;

  /** @throws UserError when the text is no list of jobs. */
  constructor(file: string, text: string) {
    const data = text.trim() ? parse(file, text) : [];
    this.#root = data instanceof Map ? data : new Map([["jobs", data]]);
    const items = this.#root.size === 0 ? [] : this.#root.get("jobs");
    if (!Array.isArray(items)) throw new UserError(`${file} must hold {"jobs": [...]}, with a list of jobs.`);
    this.#root.set("jobs", items);
    this.#items = items;
    const taken = new Set<string>();
    this.entries = items.map((item, at) => toEntry(item, at, taken));
  }

  add(record: Mapping): Entry {
    const item = toJson(record);
    const entry = toEntry(item, this.#items.length, new Set());
    this.#items.push(item);
    this.entries.push(entry);
    this.isChanged = true;
    return entry;
  }

  /** Undefined leaves a field as it is. */
  update(entry: Entry, fields: Mapping): void {
    const item = this.#items[this.entries.indexOf(entry)];
    if (!(item instanceof Map)) throw new UserError(`${entry.name} cannot be changed. ${entry.flaw}`);
    for (const [name, value] of Object.entries({ ...(entry.record.id ? {} : { id: entry.id }), ...fields })) {
      if (value === undefined || JSON.stringify(value) === JSON.stringify(entry.record[name])) continue;
      item.set(name, toJson(value));
      entry.record[name] = value;
      this.isChanged = true;
    }
    if (typeof fields.name === "string") entry.name = oneLine(fields.name, 200);
  }

  remove(entry: Entry): void {
    const at = this.entries.indexOf(entry);
    this.#items.splice(at, 1);
    this.entries.splice(at, 1);
    this.isChanged = true;
  }

  format(zone: Zone): string {
    return `${formatJson(this.#root.set("updated_at", formatTime(Date.now(), zone)))}\n`;
  }
}

const toJson = (value: unknown): Json => parseJson(JSON.stringify(value));

function parse(file: string, text: string): Json {
  // Hermes accepts raw control characters inside strings.
  const escaped = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/gs, (string) =>
    string.replace(/\p{Cc}/gu, (char) => JSON.stringify(char).slice(1, -1)),
  );
  try {
    return parseJson(isJson(escaped) ? escaped : text);
  } catch (error) {
    throw error instanceof JsonError ? new FileError(file, error, error.problem) : error;
  }
}

/** Escaping joins lines, so a fault's place is sought in the text as it was written. */
function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch (error) {
    if (error instanceof SyntaxError) return false;
    throw error;
  }
}

function toEntry(item: Json, at: number, taken: Set<string>): Entry {
  const record = asMapping(toPlain(item));
  const label = [record.name, String(record.prompt ?? "").slice(0, 50), record.skill, record.script, record.id];
  const name = oneLine(String(label.find(Boolean) ?? `entry ${at + 1}`), 200);
  let id = record.id ? String(record.id) : hash(name);
  let flaw = item instanceof Map ? undefined : "It is not a JSON object.";
  if (!/^[^./\\\p{Cc}][^/\\\p{Cc}]{0,63}$/u.test(id)) flaw = "Its id cannot be a folder's name. Use 12 hex digits.";
  else if (record.id && taken.has(id)) flaw = `An earlier job has the same id, ${id}. Delete this one's id.`;
  while (taken.has(id)) id = hash(id);
  taken.add(id);
  return { id, name, record, flaw };
}

function hash(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 12);
}

/** @throws UserError when the file cannot be read. */
export function readEntries(home: Home): Entry[] {
  const file = jobsFile(home);
  return new JobList(file, readText(file) ?? "").entries;
}

/** The one way to change jobs.json. A file that cannot be read is never written. */
export async function changeJobs<T>(home: Home, zone: Zone, change: (list: JobList) => T): Promise<T> {
  const file = jobsFile(home);
  let result: T | undefined;
  await besideHermes(cronPath(home, ".jobs.lock"), () =>
    editFile(file, (text) => {
      const list = new JobList(file, text);
      result = change(list);
      if (!list.isChanged) return text;
      const changed = list.format(zone);
      // Past that, it could not be read again.
      if (Buffer.byteLength(changed) > MAX_TEXT_FILE_BYTES)
        throw new UserError(`${file} would be larger than the limit of 4 MiB. Remove some jobs.`);
      return changed;
    }),
  );
  return result as T;
}

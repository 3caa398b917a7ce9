import * as z from "zod";
import { UserError } from "../../base/errors.ts";
import { parseJsonObject } from "../../base/json.ts";

// An archive is a gzipped tar of `home/…`, followed by `manifest.json`, which lists every entry with its checksum.

export const HOME_PREFIX = "home/";
export const MANIFEST = "manifest.json";
export const FORMAT = 1;

const entry = z.object({
  name: z.string(),
  type: z.enum(["file", "folder", "link"]),
  mode: z.number(),
  size: z.number().optional(),
  sha256: z.string().optional(),
  target: z.string().optional(),
});

const manifest = z.object({
  format: z.literal(FORMAT),
  kerux: z.string(),
  created_at: z.iso.datetime(),
  root: z.string(),
  /** The entries that were copied through SQLite. */
  databases: z.array(z.string()),
  /** The PostgreSQL database that held the ledger, which is then not in the archive. */
  ledger_in: z.string().optional(),
  missing: z.array(z.string()),
  entries: z.array(entry),
});

export type Entry = z.infer<typeof entry>;
export type Manifest = z.infer<typeof manifest>;

/** The archive is not what `kerux backup` wrote. */
export class BadArchive extends UserError {
  constructor(archive: string, why: string, cause?: unknown) {
    super(`${archive} is not a sound Kerux backup: ${why}.`, { cause });
  }
}

/** @throws BadArchive unless the manifest lists exactly what was `found`. */
export function checkManifest(archive: string, text: string | undefined, found: ReadonlyMap<string, Entry>): Manifest {
  if (text === undefined) throw new BadArchive(archive, "it has no manifest");
  const data = parseJsonObject(text);
  if (Number(data?.format) > FORMAT)
    throw new UserError(`${archive} was written by Kerux ${data?.kerux}, in a later format. Upgrade Kerux to read it.`);
  const listed = manifest.safeParse(data).data;
  if (!listed) throw new BadArchive(archive, "its manifest cannot be read");
  const fields = entry.keyof().options;
  for (const wanted of listed.entries) {
    const real = found.get(wanted.name);
    if (!real) throw new BadArchive(archive, `${wanted.name} is missing`);
    if (fields.some((field) => real[field] !== wanted[field]))
      throw new BadArchive(archive, `${wanted.name} does not match its checksum`);
  }
  const names = new Set(listed.entries.map(({ name }) => name));
  const stray = [...found.keys(), ...listed.databases].find((name) => !names.has(name));
  if (stray !== undefined) throw new BadArchive(archive, `${stray} is not in its manifest`);
  return listed;
}

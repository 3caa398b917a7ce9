import { existsSync, mkdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { formatBytes, plural, shellWord } from "../../base/text.ts";
import { formatLocalTime } from "../../base/time.ts";
import { expandTilde, type Home, listProfiles } from "../../home/paths.ts";
import { loadSettings } from "../../home/settings.ts";
import { writeArchive } from "../../store/backup/pack.ts";
import { takeSnapshot } from "../../store/backup/snapshot.ts";
import { listSnapshots, snapshotFolder, stampOf } from "../../store/backup/snapshot-files.ts";
import { checkSnapshot, kindOf } from "../../store/backup/stage.ts";
import { refuseHalfRestored } from "../../store/backup/unfinished.ts";
import { type Checked, verifyArchive } from "../../store/backup/unpack.ts";
import { isoTime, type Options, print, printJson, remark, table } from "../output.ts";
import { ledgerElsewhere, rootHome, USE_PG_DUMP, withoutLedger } from "./root-home.ts";

const LINKS_NAMED = 5;

export async function backup(options: Options & { output?: string; quick?: boolean }): Promise<void> {
  const home = rootHome(options);
  refuseHalfRestored(home.root);
  const elsewhere = ledgerElsewhere(home.root);
  if (options.quick && elsewhere)
    throw new UserError(`The ledger is in ${elsewhere}, so there is no kerux.db to take a snapshot of. ${USE_PG_DUMP}`);
  if (options.quick) return snapshot(options, home);

  const wanted = archivePath(options.output);
  mkdirSync(dirname(wanted), { recursive: true, mode: 0o700 });
  const packed = await writeArchive(home.root, wanted, elsewhere);
  const { path: archive, linksOut } = packed;
  if (options.json) printJson({ ...checkedJson(archive, packed), links_out: linksOut });
  else {
    print(
      `Saved ${home.root}, with ${plural(listProfiles(home.root).length, "profile")}, as ${archive}`,
      describe(archive, packed),
      `It holds your keys, so keep it private. To bring it back: kerux restore ${shellWord(archive)}`,
    );
  }
  if (linksOut.length > 0) {
    const names = linksOut.slice(0, LINKS_NAMED).join(", ") + (linksOut.length > LINKS_NAMED ? ", …" : "");
    remark(`Links are saved as links, without the files that they lead to outside the home: ${names}`);
  }
  reportFaults(packed);
}

function archivePath(output: string | undefined): string {
  const path = output === undefined ? homedir() : resolve(expandTilde(output));
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory() || output?.endsWith("/")) return join(path, `kerux-backup-${stampOf(Date.now())}.tar.gz`);
  if (stats && !(stats.isFile() && (stats.size === 0 || /\.(tar\.gz|tgz)$/.test(path))))
    throw new UserError(`${path} exists, and only a .tar.gz is ever replaced. Give another name.`);
  if (path.endsWith(".zip")) remark("The archive is a gzipped tar, whatever its name.");
  return path;
}

async function snapshot(options: Options, home: Home): Promise<void> {
  if (!existsSync(home.database)) throw new UserError(`There is no ${home.database} yet. A gateway creates it.`);
  // With the daily ones turned off, these are all the operator's own.
  const keep = loadSettings(home).config.storage.keep_snapshots || Number.POSITIVE_INFINITY;
  const taken = await takeSnapshot(home.root, keep);
  if (options.json) return printJson(taken);
  print(
    `Snapshot taken and verified: ${taken.path} (${formatBytes(taken.bytes)}).`,
    taken.displaced.length > 0 &&
      `The disk is short of room, so ${plural(taken.displaced.length, "older one")} went early.`,
  );
}

export async function verify(options: Options, file: string): Promise<void> {
  const path = resolve(expandTilde(file));
  if (kindOf(path) === "snapshot") {
    const fault = checkSnapshot(path);
    if (options.json) printJson({ path, ok: !fault, damaged: fault ? [fault] : [] });
    if (fault) throw new UserError(`${path} is damaged: ${fault}`);
    if (!options.json) print(`${path} is a sound copy of kerux.db.`);
    return;
  }
  const checked = await verifyArchive(path);
  const { root, created_at } = checked.manifest;
  if (options.json) printJson(checkedJson(path, checked));
  else print(`${path} holds ${root} as of ${formatLocalTime(Date.parse(created_at))}.`, describe(path, checked));
  reportFaults(checked);
}

export function list(options: Options): void {
  const { root } = rootHome(options);
  const elsewhere = ledgerElsewhere(root);
  const snapshots = listSnapshots(root).map((each) => ({ ...each, bytes: statSync(each.path).size }));
  const rows = snapshots.map(({ path, takenAt, bytes }) => [formatLocalTime(takenAt), formatBytes(bytes), path]);
  if (options.json)
    printJson(snapshots.map(({ path, takenAt, bytes }) => ({ path, taken_at: isoTime(takenAt), bytes })));
  else if (rows.length > 0) print(table([["TAKEN", "SIZE", "FILE"], ...rows]));
  else if (!elsewhere)
    print(`There is no snapshot in ${snapshotFolder(root)}. \`kerux backup --quick\` takes one now.`);
  if (elsewhere) remark(`The ledger is in ${elsewhere}, and no snapshots are taken of it. ${USE_PG_DUMP}`);
}

function checkedJson(path: string, { manifest, damaged }: Checked): Record<string, unknown> {
  const { root, created_at, databases, missing, entries, ledger_in } = manifest;
  const files = entries.filter(({ type }) => type === "file").length;
  const ok = damaged.length + missing.length === 0;
  return { path, ok, bytes: statSync(path).size, root, created_at, files, databases, damaged, missing, ledger_in };
}

function describe(path: string, { manifest, damaged }: Checked): string {
  const files = plural(manifest.entries.filter(({ type }) => type === "file").length, "file");
  const sound = manifest.databases.length - damaged.length;
  return `${formatBytes(statSync(path).size)}. Verified: the checksums of ${files}, and the integrity of ${plural(sound, "database")}.`;
}

function reportFaults({ manifest, damaged }: Checked): void {
  if (manifest.ledger_in) remark(withoutLedger(manifest.ledger_in));
  for (const line of manifest.missing) remark(`Not in the archive, because it could not be read: ${line}`);
  for (const line of damaged) remark(`In the archive, but damaged (see \`kerux doctor\`): ${line}`);
  if (damaged.length + manifest.missing.length > 0) process.exitCode = 1;
}

import { type Command, Option } from "commander";
import { define, JSON_FLAG } from "./define.ts";

export function addStorage(program: Command): void {
  const load = () => import("../commands/backup.ts");
  const backup = define(program, load)("backup", "save the whole home in one verified archive", (m) => m.backup)
    .option("-o, --output <path>", "the archive, or its folder (default: ~/kerux-backup-<time>.tar.gz)")
    .addOption(new Option("-q, --quick", "only a snapshot of kerux.db, in backups/snapshots").conflicts("output"))
    .option(...JSON_FLAG);
  const sub = define(backup, load);
  sub("verify <file>", "check an archive's checksums and databases, or a snapshot", (m) => m.verify);
  sub("list", "list the snapshots of kerux.db", (m) => m.list).alias("ls");

  const loadStore = () => import("../commands/store.ts");
  const store = define(program, loadStore)("store", "say where the ledger is", (m) => m.where).option(...JSON_FLAG);
  define(store, loadStore)(
    "migrate",
    "copy the ledger from kerux.db to an empty PostgreSQL database",
    (m) => m.migrate,
  ).option("--to <url>", "its address, or - for standard input (default: KERUX_DATABASE_URL or database.url)");

  define(program, () => import("../commands/restore.ts"))(
    "restore [file]",
    "put an archive or a snapshot in the home's place, and keep what it replaces",
    (m) => m.restore,
  )
    .option("--force", "restore it although a database in it is damaged")
    .option(...JSON_FLAG);
}

import { existsSync } from "node:fs";
import { UserError } from "../../base/errors.ts";
import type { FindingId } from "../../base/findings.ts";
import { formatBytes } from "../../base/text.ts";
import { indexFaults, isRebuildPending, rebuildIndexes, SEARCH_INDEXES } from "../../hermes/search-index.ts";
import { stateDatabase } from "../../hermes/sessions.ts";
import { isClustered } from "../../home/ledger-review.ts";
import { markedDamage } from "../../store/damage.ts";
import { examineDatabase, fileSize, type Health } from "../evidence/damage.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { some } from "../evidence/quote.ts";
import { damageRepair, sqlRepair } from "../repairs/database.ts";
import { type Check, type InstallCheck, NotChecked, type Observation, type Skip } from "../types.ts";

const LARGEST_WAL = 50_000_000;

/** What any database's health amounts to. `users` are the profiles whose Hermes gateway may open it. */
export function judgeDatabase(
  id: FindingId,
  file: string,
  health: Health,
  users: readonly ProfileEvidence[],
  skip: Skip,
): Observation[] {
  if (!health.thorough)
    skip(
      `${file} is ${formatBytes(fileSize(file))}, so only the ends of its tables were read; the full integrity check belongs to --deep`,
    );
  const found: Observation[] = [];
  const wal = fileSize(`${file}-wal`);
  if (wal > LARGEST_WAL)
    found.push({ id: "db.wal_oversized", subject: file, evidence: [`${file}-wal is ${formatBytes(wal)}`] });
  if (health.faults.length === 0) return found;
  const backup = id === "storage.corrupt" ? "a backup (`kerux backup list`, then `kerux restore FILE`)" : "a backup";
  const remedy = {
    none: undefined,
    rows: `Restore ${file} from ${backup}. Without one, \`kerux doctor --fix\` saves the readable rows into a new file.`,
    header: `Its header is gone. Stop the gateway, keep a copy of ${file}, and restore it from ${backup}.`,
  }[health.loss];
  const evidence = some(health.faults).map((fault) => `${file}: ${fault}`);
  return [...found, { id, subject: file, evidence, remedy, repair: damageRepair(file, health, users) }];
}

export const stateIntegrity: Check = {
  name: "state.db integrity",
  ids: ["db.corrupt", "db.wal_oversized"],
  blocking: true,
  run(profile, skip) {
    const health = profile.stateHealth();
    return health ? judgeDatabase("db.corrupt", stateDatabase(profile.home), health, [profile], skip) : [];
  },
};

export const ledgerIntegrity: InstallCheck = {
  name: "kerux.db integrity",
  ids: ["storage.corrupt", "db.wal_oversized"],
  blocking: true,
  run({ main: { home }, profiles, scope }, skip) {
    if (!existsSync(home.database) || isClustered(home)) return [];
    // Nothing writes to a marked file, so however large it is, its damage must be found.
    const health = examineDatabase(home.database, scope.deep || markedDamage(home.database) !== undefined);
    return judgeDatabase("storage.corrupt", home.database, health, profiles, skip);
  },
};

export const searchIndexes: Check = {
  name: "search indexes",
  ids: ["db.fts_stale", "db.fts_trigram_stale"],
  blocking: true,
  run(profile) {
    const file = stateDatabase(profile.home);
    const thorough = profile.stateHealth()?.thorough ?? false;
    const repair = sqlRepair(file, profile, "Rebuild both search indexes", (db) => {
      rebuildIndexes(db);
      const [fault] = SEARCH_INDEXES.flatMap((name) => indexFaults(db, name, false));
      if (fault) throw new UserError(`After the rebuild, ${fault}.`);
    });
    const found = profile.readState((db) => {
      if (isRebuildPending(db)) throw new NotChecked("Hermes has a rebuild of its own pending");
      return SEARCH_INDEXES.flatMap((name): Observation[] => {
        const evidence = some(indexFaults(db, name, thorough)).map((fault) => `${file}: ${fault}`);
        return evidence.length > 0
          ? [{ id: name === "messages_fts" ? "db.fts_stale" : "db.fts_trigram_stale", subject: name, evidence, repair }]
          : [];
      });
    });
    return found ?? [];
  },
};

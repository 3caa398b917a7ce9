import { existsSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { StorageError, UserError } from "../../base/errors.ts";
import { tryLock } from "../../base/lock.ts";
import { createMask } from "../../base/secrets.ts";
import { plural } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import { conversationOf } from "../../channels/chat/conversation.ts";
import { openForWork } from "../../health/left-behind.ts";
import { type BoardReport, boardSettings, importBoards } from "../../hermes/import/board.ts";
import { emptyReport, importProfile, type Report } from "../../hermes/import/profile.ts";
import { transcriptFiles } from "../../hermes/import/transcripts.ts";
import { hermesBoards } from "../../hermes/kanban.ts";
import { stateDatabase } from "../../hermes/sessions.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { DEFAULT_PROFILE, existingHome, type Home, homeOf, listProfiles, locateRoot } from "../../home/paths.ts";
import { loadSettings } from "../../home/settings.ts";
import { searchIndexOf } from "../../sessions/search/index.ts";
import type { Store } from "../../store/store.ts";
import { requireHome } from "../context.ts";
import { type Options, print, printJson, remark } from "../output.ts";
import { Progress } from "../progress.ts";

export async function importHistory(options: Options, folder: string | undefined): Promise<void> {
  const home = requireHome(options);
  const { sources, boardRoot } = sourcesOf(options, folder);
  const lock = tryLock(join(home.root, "kerux-import.lock"));
  if (!lock) throw new UserError(`Another import into ${home.root} is running. Let it end.`);
  // Nearly all that an import makes is garbage at once, which V8 would answer with an ever larger heap.
  setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=30");
  const store = await openForWork(ledgerOf(home));
  const progress = new Progress();
  const reports: Report[] = [];
  const boards: BoardReport[] = [];
  const index = searchIndexOf(home);
  // The index is filled meanwhile, on another core. A fault of it shows in the last round, below.
  let isIndexing = false;
  const timer = setInterval(async () => {
    if (isIndexing) return;
    isIndexing = true;
    await Promise.allSettled([index.catchUp()]);
    isIndexing = false;
  }, SECOND);
  try {
    for (const from of sources) {
      const report = await importOne(store, home, from, progress);
      progress.clear();
      reports.push(report);
      if (!options.json) print(describe(report));
      for (const problem of options.json ? [] : report.problems) remark(`  ${problem}`);
    }
    if (boardRoot) boards.push(...(await importBoards({ store, root: boardRoot, ...boardSettings(boardRoot) })));
    for (const board of options.json ? [] : boards) {
      print(
        `Board ${board.board}: ${plural(board.tasks, "task")} (${board.new_tasks} new, ${board.updated_tasks} updated).`,
      );
      for (const line of [...board.problems, ...board.notes]) remark(`  ${line}`);
    }
  } catch (error) {
    if (!(error instanceof StorageError)) throw error;
    throw new UserError(`${error.message} What has been imported is kept, and another import goes on from there.`, {
      cause: error,
    });
  } finally {
    clearInterval(timer);
    await store.close();
    lock.release();
  }
  if (options.json) printJson({ profiles: reports, boards });
  if ([...reports, ...boards].some(({ problems }) => problems.length > 0)) process.exitCode = 1;

  await index.catchUp(progress.indexing).finally(() => progress.clear());
  await index.close();
}

/** Every profile that has history, unless one is named. The task boards go with the default profile. */
function sourcesOf(options: Options, folder: string | undefined): { sources: Home[]; boardRoot: string | undefined } {
  const { root, profile } = locateRoot(folder ? { home: folder } : options);
  const named = options.profile ?? profile;
  const homes = named ? [existingHome(root, named)] : listProfiles(root).map((name) => homeOf(root, name));
  const sources = homes.filter((home) => existsSync(stateDatabase(home)) || transcriptFiles(home).size > 0);
  const hasBoards =
    (named ?? DEFAULT_PROFILE) === DEFAULT_PROFILE && hermesBoards(root, boardSettings(root).env).length > 0;
  if (sources.length > 0 || hasBoards) return { sources, boardRoot: hasBoards ? root : undefined };
  throw new UserError(
    `${homes[0]?.dir} has no state.db, so there is no history to import. Name Hermes's folder, as in \`kerux import ~/.hermes\`.`,
  );
}

async function importOne(store: Store, { root }: Home, from: Home, progress: Progress): Promise<Report> {
  const { profile } = from;
  try {
    const settings = loadSettings(existingHome(root, profile, ` \`kerux profile create ${profile}\` makes it.`));
    const theirs = from.root === root ? [] : loadSettings(from).secrets;
    return await importProfile({
      ...{ store, from, mask: createMask([...settings.secrets, ...theirs]) },
      conversationOf: (origin) => conversationOf(origin, settings),
      onProgress: (done, total) =>
        progress.show(() => `profile ${profile}, ${done.toLocaleString("en-US")} of ${plural(total, "message")}`),
    });
  } catch (error) {
    if (!(error instanceof UserError) || error instanceof StorageError) throw error;
    return emptyReport(profile, [`Nothing was imported. ${error.message}`]);
  }
}

function describe({ profile, sessions, messages, routes, ...made }: Report): string {
  const count = (number: number): string => number.toLocaleString("en-US");
  const deleted = made.deleted_sessions > 0 ? `, ${count(made.deleted_sessions)} deleted in Kerux and left out` : "";
  return [
    `Profile ${profile}: ${plural(sessions, "session")} (${count(made.new_sessions)} new${deleted})`,
    `${plural(messages, "message")} (${count(made.new_messages)} new)`,
    `${plural(routes, "route")} (${count(made.kept_routes)} in effect).`,
  ].join(", ");
}

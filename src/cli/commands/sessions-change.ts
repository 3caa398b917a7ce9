import { UserError } from "../../base/errors.ts";
import { countCharacters, oneLine, plural } from "../../base/text.ts";
import { formatLocalTime } from "../../base/time.ts";
import type { Home } from "../../home/paths.ts";
import { Batches } from "../../sessions/batches.ts";
import { deleteSession, SessionBusy } from "../../sessions/delete.ts";
import { listSessions } from "../../sessions/list.ts";
import { readSession, updateSession } from "../../sessions/records.ts";
import { purgeSearch, searchIndexOf } from "../../sessions/search/index.ts";
import { type Options, print, printJson, remark } from "../output.ts";
import { Progress } from "../progress.ts";
import { requireYes } from "../terminal.ts";
import { withSessions } from "./sessions-context.ts";

const LONGEST_TITLE = 100;
/** Deleting a session costs about as much as writing this many rows, besides its messages. */
const SESSION_WEIGHT = 20;

interface Consent extends Options {
  yes?: boolean;
}

export function rename(options: Options, name: string, words: string[]): Promise<void> {
  return withSessions(options, async ({ find, mask }) => {
    const title = oneLine(mask(words.join(" ")));
    if (!title || countCharacters(title) > LONGEST_TITLE)
      throw new UserError(`A title has 1 to ${LONGEST_TITLE} characters.`);
    const { session, store } = await find(name);
    await store.write((tx) => updateSession(tx, session.key, { title }));
    if (options.json) printJson({ id: session.id, title });
    else print(`Session ${session.id} is now "${title}".`);
  });
}

export function remove(options: Consent, name: string): Promise<void> {
  return withSessions(options, async ({ find, home }) => {
    const { session, store } = await find(name);
    await confirm(options, `Delete session ${session.id} and its ${plural(session.messages, "message")}?`);
    await store.write((tx) => deleteSession(tx, session.key));
    if (options.json) printJson({ deleted: [session.id] });
    else print(`Deleted session ${session.id}.`);
    await purge(home);
  });
}

export function prune(options: Consent & { olderThan: number; source?: string; dryRun?: boolean }): Promise<void> {
  return withSessions(options, async ({ store, profile, home }) => {
    const { source, dryRun } = options;
    const idleSince = Date.now() - options.olderThan;
    const old = store ? await listSessions(store.read, { profile, source, idleSince }) : [];
    const what = `${plural(old.length, "session")} last active before ${formatLocalTime(idleSince)}`;
    const outcome = { found: old.length, deleted: [] as string[], kept: [] as { id: string; cause: string }[] };
    if (!store || dryRun || old.length === 0) return options.json ? printJson(outcome) : print(`Found ${what}.`);
    await confirm(options, `Delete ${what}?`);

    const [batches, progress] = [new Batches(store), new Progress()];
    for (const { id, key, messages } of old) {
      await batches.add(SESSION_WEIGHT + messages, async (tx) => {
        try {
          // A message may have come while the question was open.
          if (((await readSession(tx, key))?.active_at ?? 0) >= idleSince)
            throw new SessionBusy(`Session ${id} is in use again.`);
          await deleteSession(tx, key);
          outcome.deleted.push(id);
        } catch (error) {
          if (!(error instanceof SessionBusy)) throw error;
          outcome.kept.push({ id, cause: error.message });
        }
      });
      progress.show(() => `deleting, ${outcome.deleted.length} of ${old.length}`);
    }
    await batches.flush();
    progress.clear();
    if (options.json) printJson(outcome);
    else
      print(
        `Deleted ${plural(outcome.deleted.length, "session")}${outcome.kept.length > 0 ? ` and kept ${outcome.kept.length}` : ""}.`,
      );
    for (const { cause } of options.json ? [] : outcome.kept) remark(cause);
    await purge(home);
  });
}

async function confirm({ yes }: Consent, question: string): Promise<void> {
  if (!yes) await requireYes(question, "Nothing was deleted. --yes deletes without asking.");
}

async function purge(home: Home): Promise<void> {
  const progress = new Progress();
  await purgeSearch(home, progress.indexing).finally(() => progress.clear());
  await searchIndexOf(home).close();
}

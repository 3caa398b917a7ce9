import { masked } from "../../../base/secrets.ts";
import { SECOND, sleep, within } from "../../../base/time.ts";
import { type Call, requireStore } from "../../context.ts";
import type { ChatUpdate } from "../sessions.types.ts";
import { guestsOf } from "./guests.ts";
import { readState } from "./state.ts";
import { readPage, requireSession } from "./transcript.ts";

/** For what other processes add to the session. */
const LOOK_EVERY = SECOND;
const LEAST_GAP = 40;

/** A session as it is, and then each change. Leaving does nothing to its turns. */
export async function* updatesOf(c: Call, id: string): AsyncGenerator<ChatUpdate> {
  const { site, home, signal } = c.var;
  const guests = guestsOf(site);
  const lives = guests.livesOf(home.profile);
  const sent = { step: -1, state: "", draft: "" };
  let conversation: string | null = null;
  let mask = site.mask();
  let lookAt = 0;
  let wake = (): void => undefined;
  const onProgress = (): void => wake();
  const onStored = (): void => {
    lookAt = 0;
    wake();
  };

  const readStored = async (): Promise<ChatUpdate> => {
    lookAt = Date.now() + LOOK_EVERY;
    mask = site.mask();
    const db = (await requireStore(c)).read;
    const session = await requireSession(db, home.profile, id);
    conversation = session.conversation;
    // Read before the messages, so that a turn is never over while its answer is still missing.
    const state = masked(await readState(db, session, guests.peek(home.profile), lives.get(conversation)), mask);
    const isFirst = sent.step < 0;
    const { messages, hasMore } = isFirst
      ? await readPage(db, session.key, "before", Number.MAX_SAFE_INTEGER, mask)
      : await readPage(db, session.key, "from", sent.step + 1, mask);
    if (hasMore && !isFirst) lookAt = 0;
    const [before, now] = [sent.state, JSON.stringify(state)];
    Object.assign(sent, { state: now, step: messages.at(-1)?.id ?? Math.max(0, sent.step) });
    if (isFirst) return { messages, hasEarlier: hasMore, state };
    return { ...(messages.length > 0 && { messages }), ...(now !== before && { state }) };
  };

  guests.on("progress", onProgress).on("stored", onStored);
  try {
    while (!signal.aborted) {
      const news = new Promise<void>((resolve) => {
        wake = resolve;
      });
      // Taken before the messages are read, so that a reply which it no longer holds is among them.
      const written = lives.get(conversation)?.draft ?? "";
      const update = Date.now() >= lookAt ? await readStored() : {};
      const draft = mask(written);
      const keep = draft.startsWith(sent.draft) ? sent.draft.length : 0;
      if (draft !== sent.draft) update.draft = { keep, add: draft.slice(keep) };
      sent.draft = draft;
      if (Object.keys(update).length > 0) yield update;
      await Promise.all([sleep(LEAST_GAP), update.hasEarlier === undefined && within(lookAt - Date.now(), news)]);
    }
  } finally {
    guests.off("progress", onProgress).off("stored", onStored);
  }
}

import type { Update } from "grammy/types";
import { childAbort } from "../../base/abort.ts";
import { Fault } from "../../base/errors.ts";
import { DAY, formatDuration, LONGEST_TIMER, SECOND } from "../../base/time.ts";
import { type Link, WANTED_UPDATES } from "./link.ts";
import { optionsOf } from "./settings.ts";
import { BacklogFull, type Updates } from "./updates.ts";

/** How long past its own timeout a poll may take before it counts as hung. */
const OVERTIME = 10 * SECOND;
const PAUSE_WHEN_FULL = 2 * SECOND;
const SHORTEST_EMPTY_POLL = 250;
const OTHER_POLLER =
  "Something else polls with this bot token: another gateway, profile or machine, or a Hermes that still runs. Until it stops, each takes some of the messages.";

export function poll(link: Link): Promise<void> {
  const poller = new Poller(link);
  return link.keep((updates) => poller.round(updates));
}

class Poller {
  /**
   * Sent only to confirm what has just been stored. Telegram remembers the rest, and a kept offset would destroy the
   * updates below it, as it gets them after a quiet week, from another server or for another bot.
   */
  #confirm: { offset: number; until: number } | undefined;
  #hasWorked = false;
  #hasRemovedWebhook = false;

  constructor(private readonly link: Link) {}

  async round(updates: Updates): Promise<void> {
    const { link } = this;
    const { reception, profile } = link;
    // A short poll shows at once that all is well, except that it would slip past another poller.
    const isQuick = (!this.#hasWorked || reception.failures > 0) && !reception.isInConflict;
    const began = performance.now();
    const batch = await this.#fetch(isQuick ? 0 : optionsOf(profile.settings).poll_timeout);
    if (!batch) return;
    [this.#confirm, this.#hasWorked, this.#hasRemovedWebhook] = [undefined, true, false];
    reception.worked();
    if (batch.length === 0 && !isQuick) await link.pause(Math.max(0, began + SHORTEST_EMPTY_POLL - performance.now()));

    try {
      for (const update of batch) {
        if (link.stopped.aborted) return;
        // Telegram forgets an update once we poll past it, so it must be on disk first.
        await updates.take(update);
        this.#confirm = { offset: update.update_id + 1, until: Date.now() + DAY };
      }
    } catch (error) {
      if (!(error instanceof BacklogFull)) throw error;
      await link.pause(PAUSE_WHEN_FULL);
    }
  }

  /** Undefined when a webhook was in the way, and has been removed. */
  async #fetch(timeout: number): Promise<Update[] | undefined> {
    try {
      return await this.#getUpdates(timeout);
    } catch (error) {
      if (!(error instanceof Fault) || error.status !== 409) throw error;
      const conflict = (why: string): Fault =>
        new Fault("transient", `Not receiving. ${error.message}. ${why}`, { finding: "telegram.conflict" });
      if (!/webhook/i.test(error.message)) throw conflict(OTHER_POLLER);
      await this.link.call((api, signal) => api.deleteWebhook({ drop_pending_updates: false }, signal));
      if (this.#hasRemovedWebhook) throw conflict("Something else keeps setting a webhook with this bot token.");
      this.#hasRemovedWebhook = true;
      this.link.profile.log.always("warn", "A leftover Telegram webhook was removed. Its waiting messages are kept.");
      return undefined;
    }
  }

  async #getUpdates(timeout: number): Promise<Update[]> {
    const { link } = this;
    const offset = this.#confirm && Date.now() < this.#confirm.until ? { offset: this.#confirm.offset } : {};
    const wish = { ...offset, timeout, allowed_updates: WANTED_UPDATES };
    const limitMs = timeout * SECOND + (timeout > 0 ? Math.min(OVERTIME, 3 * timeout * SECOND) : OVERTIME);
    const hung = AbortSignal.timeout(limitMs);
    const abandon = childAbort(hung, link.stopped);
    try {
      link.stopped.throwIfAborted();
      const batch = await link.call((api, signal) => api.getUpdates(wish, signal), abandon.signal, LONGEST_TIMER);
      if (Array.isArray(batch) && batch.every((update) => Number.isSafeInteger(update?.update_id))) return batch;
      throw new Fault("transient", "The answer to getUpdates is no list of updates. Check any base_url and proxy.");
    } catch (error) {
      if (!hung.aborted) throw error;
      throw new Fault("transient", `A poll got no answer within ${formatDuration(limitMs)}, and was abandoned.`);
    } finally {
      abandon.abort();
    }
  }
}

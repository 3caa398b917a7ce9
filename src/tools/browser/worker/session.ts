import { once } from "node:events";
import { type CDPSession, errors, type Page } from "playwright-core";
import { UserError } from "../../../base/errors.ts";
import { isHttpUrl } from "../../../base/network.ts";
import { oneLine } from "../../../base/text.ts";
import { formatDuration, SECOND, within } from "../../../base/time.ts";
import type { Opening } from "../protocol.ts";
import { type Action, type Driver, NO_SCRIPTS, type Outcome, PageGone, type Vet, type Yield } from "../types.ts";
import { perform } from "./actions.ts";
import { refusalOfMethod } from "./cdp-rules.ts";
import { type Connection, connect } from "./connect.ts";
import { Dialogs } from "./dialogs.ts";
import { explain, pageHasMovedOn, wasSent } from "./explain.ts";
import { interceptRequests, interceptSockets, interceptTab } from "./intercept.ts";
import { Notes } from "./notes.ts";
import { Tabs } from "./tabs.ts";

/** For settling and the snapshot, beyond an action's own limit. */
const GRACE = 10 * SECOND;
const ONLY_LOOKS: readonly Action["verb"][] = ["snapshot", "images", "screenshot", "console"];

type Done = Yield & Pick<Outcome, "error" | "title">;

export async function openSession(opening: Opening, vet: Vet): Promise<Driver> {
  const notes = new Notes();
  const session = new Session(opening, await connect(opening, vet, notes.report), vet, notes);
  await session.guardContext();
  return session;
}

/** One conversation's context and tabs. */
class Session implements Driver {
  readonly #dialogs: Dialogs;
  readonly #tabs: Tabs;
  /** The context is the user's own, so nothing may be set on it. */
  readonly #isShared: boolean;
  /** The action that a dialog holds up. */
  #held: Promise<Done> | undefined;
  /** `Tabs.moves` at the latest snapshot. */
  #shown = 0;

  constructor(
    private readonly opening: Opening,
    private readonly connection: Connection,
    private readonly vet: Vet,
    private readonly notes: Notes,
  ) {
    this.#isShared = opening.place.kind === "cdp" && opening.place.shared;
    this.#dialogs = new Dialogs(opening.dialogs, notes.add);
    this.#tabs = new Tabs({ dialogs: this.#dialogs, note: notes.add, guard: (page, cdp) => this.#guardTab(page, cdp) });
  }

  async guardContext(): Promise<void> {
    const { context, isProxied } = this.connection;
    if (isProxied || this.#isShared) return;
    await interceptRequests(context, this.#allows);
    // That replaces the page's WebSocket, which would spoil a cloud's disguise.
    if (this.opening.place.kind !== "cloud") await interceptSockets(context, this.#allows);
  }

  async act(action: Action, limitMs: number): Promise<Outcome> {
    const stop = new AbortController();
    const interrupted = once(this.#dialogs, "opened", stop).then((): Done => ({}), pageHasMovedOn);
    const isHeldUp = this.#dialogs.pending && action.verb !== "dialog";
    const work = isHeldUp
      ? Promise.resolve({ error: "A dialog is open, and the page stands still. Answer it with browser_dialog." })
      : this.#work(action, limitMs).catch(async (error): Promise<Done> => ({ error: await this.#describe(error) }));
    const done = (await within(limitMs + GRACE, Promise.race([work, interrupted]))) ?? (await this.#giveUp(limitMs));
    stop.abort();
    // Or it would interrupt the next navigation.
    await this.#tabs.failure?.shown;
    if (done.error && !isHeldUp) await this.#checkAlive();
    const dialog = this.#dialogs.pending;
    if (!dialog) this.#held = undefined;
    else if (action.verb !== "dialog") this.#held ??= work;
    const url = this.#tabs.all.at(-1)?.page.url();
    return { ...done, url: url && oneLine(url, 2000), dialog, notes: this.notes.take() };
  }

  async close(): Promise<void> {
    if (this.#isShared) await Promise.allSettled(this.#tabs.all.map(({ page }) => page.close()));
    await this.connection.close();
  }

  async #work(action: Action, limitMs: number): Promise<Done> {
    const tabs = this.#tabs;
    tabs.failure = undefined;
    if (action.verb === "dialog") {
      await this.#dialogs.answer(action.accept, action.text, action.id);
      if (this.#dialogs.pending) return {};
      const held = await this.#held;
      // Staying on a page fails the navigation that asked to leave it. The rest may have timed out while they waited.
      return held && !held.error ? held : this.#look({}, false);
    }
    await this.#permit(action);
    if (action.verb === "navigate" && tabs.all.length === 0)
      await tabs.add(await this.connection.context.newPage()).cdp;
    tabs.current.page.setDefaultTimeout(limitMs);
    if (action.verb !== "navigate" && action.verb !== "back") await this.#checkPlace();
    const doing = perform(action, tabs);
    // Playwright keeps no time limit for these.
    const yielded = await (action.verb === "evaluate" || action.verb === "cdp" ? within(limitMs, doing) : doing);
    if (!yielded) return this.#giveUp(limitMs);
    if (!ONLY_LOOKS.includes(action.verb)) await tabs.settle();
    if (tabs.failure) throw new UserError("The page did not load.");
    return this.#look(yielded, ["navigate", "back", "snapshot"].includes(action.verb)).catch((error) => {
      if (error instanceof UserError || action.verb === "snapshot") throw error;
      // As a failure, it would invite the model to send a form twice.
      this.notes.add(`That was done, but the page could not be read afterwards: ${explain(error)}`);
      return yielded;
    });
  }

  /** Adds the title, and a snapshot if one is wanted or the document is new to the model. */
  async #look(yielded: Yield, wantsTree: boolean): Promise<Done> {
    const tabs = this.#tabs;
    if (tabs.all.length === 0) return yielded;
    await this.#checkPlace();
    const { page } = tabs.current;
    const isNew = tabs.moves !== this.#shown;
    this.#shown = tabs.moves;
    const tree = yielded.tree ?? (wantsTree || isNew ? await tabs.refs.snapshot(page) : undefined);
    return { ...yielded, tree, title: oneLine((await page.title().catch(pageHasMovedOn)) ?? "", 300) };
  }

  async #permit(action: Action): Promise<void> {
    const { place, allowsPrivate } = this.opening;
    const isScript = action.verb === "evaluate" || action.verb === "cdp";
    if (isScript && place.kind === "cdp" && !this.connection.isProxied && !allowsPrivate)
      throw new UserError(NO_SCRIPTS);
    if (action.verb !== "cdp") return;
    const refusal = refusalOfMethod(action.method, this.#isShared);
    if (refusal) throw new UserError(refusal);
    const verdict = action.method === "Page.navigate" && (await this.vet(String(action.params.url)));
    if (verdict && "problem" in verdict) throw new UserError(verdict.problem);
  }

  /** The last line of defence: however a tab got to a forbidden place, nothing of it is read. */
  async #checkPlace(): Promise<void> {
    const tab = this.#tabs.current;
    // Chromium's own page, whose buttons would wave a bad certificate through.
    if (tab.page.url().startsWith("chrome-error:"))
      throw new UserError("The tab's page did not load. Use browser_back or browser_navigate.");
    for (const url of new Set(tab.page.frames().map((frame) => frame.url()))) {
      const isHarmless = isHttpUrl(url)
        ? this.connection.isProxied
        : !/^(file|chrome|devtools|view-source|filesystem):/.test(url);
      const verdict = isHarmless ? undefined : await this.vet(url);
      if (!verdict || !("problem" in verdict) || !verdict.refused) continue;
      this.#tabs.discard(tab, "The tab was closed.");
      throw new UserError(`Nothing of this page is shown. ${verdict.problem}`);
    }
  }

  async #guardTab(page: Page, cdp: CDPSession): Promise<void> {
    if (this.connection.isProxied) return;
    await interceptTab(cdp, this.#allows);
    if (this.#isShared)
      await Promise.all([interceptRequests(page, this.#allows), interceptSockets(page, this.#allows)]);
  }

  readonly #allows = async (url: string): Promise<boolean> => {
    const verdict = await this.vet(url);
    if ("problem" in verdict) this.notes.report(new URL(url), verdict.problem, verdict.refused);
    return !("problem" in verdict);
  };

  async #describe(error: unknown): Promise<string> {
    const { failure } = this.#tabs;
    if (failure) return `The page did not load. ${this.notes.claimProblem(failure) ?? failure.error}`;
    if (error instanceof UserError) return error.message;
    // A form that was sent may still get its answer, and a dialog is no hang.
    if (error instanceof errors.TimeoutError && !wasSent(error) && !this.#held) await this.#tabs.unstick();
    return explain(error);
  }

  async #giveUp(limitMs: number): Promise<Done> {
    await this.#tabs.unstick();
    return { error: `The action did not finish within ${formatDuration(limitMs)}. It may have had its effect.` };
  }

  async #checkAlive(): Promise<void> {
    const { browser, context } = this.connection;
    // A round trip, because the failure of an action can arrive before the news that the browser has gone.
    await within(3 * SECOND, Promise.allSettled([context.cookies("http://kerux.invalid")]));
    if (browser.isConnected()) return;
    throw new PageGone(this.opening.place.kind === "local" ? "the browser crashed" : "the browser's connection ended");
  }
}

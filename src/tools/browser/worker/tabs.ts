import type { CDPSession, Page } from "playwright-core";
import { UserError } from "../../../base/errors.ts";
import type { Mapping } from "../../../base/records.ts";
import { oneLine, plural } from "../../../base/text.ts";
import { SECOND, within } from "../../../base/time.ts";
import { NO_PAGE } from "../types.ts";
import type { Dialogs } from "./dialogs.ts";
import { pageHasMovedOn } from "./explain.ts";
import { Refs } from "./refs.ts";

const MOST = { tabs: 10, messages: 100, characters: 500 };

export interface Tab {
  page: Page;
  /** Resolves once the tab is guarded. */
  cdp: Promise<CDPSession>;
}

export interface TabRules {
  dialogs: Dialogs;
  note(text: string): void;
  guard(page: Page, cdp: CDPSession): Promise<void>;
}

/** The tabs that one conversation has opened, and no others. */
export class Tabs {
  readonly refs = new Refs();
  /** The last one is current. */
  all: Tab[] = [];
  /** Goes up whenever the current tab shows another document. */
  moves = 0;
  /** The latest page that did not load. `shown` resolves once Chromium's error page is in its place. */
  failure: { url: string; error: string; shown: Promise<unknown> } | undefined;
  #messages: { type: string; text: string }[] = [];
  #dropped = 0;
  #popup: Promise<unknown> | undefined;

  constructor(private readonly rules: TabRules) {}

  get current(): Tab {
    const tab = this.all.at(-1);
    if (!tab) throw new UserError(NO_PAGE);
    return tab;
  }

  add(page: Page): Tab {
    const { dialogs, note } = this.rules;
    const tab = { page, cdp: this.#attach(page) };
    // Whoever needs the session sees its failure.
    tab.cdp.catch(pageHasMovedOn);
    page.on("dialog", (dialog) => dialogs.receive(dialog));
    page.on("console", (message) => this.#record(message.type(), message.text()));
    page.on("pageerror", (error) => this.#record("exception", String(error)));
    page.on("download", (file) =>
      note(`The file ${file.suggestedFilename()} was offered, and is not fetched for you.`),
    );
    page.on("filechooser", () => note("The page asked for a file. The browser tools cannot upload one."));
    page.on("close", () => this.#remove(tab));
    page.on("crash", () => this.discard(tab, "The page crashed and is gone."));
    page.on("requestfailed", (request) => {
      const error = request.failure()?.errorText ?? "";
      if (!request.isNavigationRequest() || request.frame() !== page.mainFrame() || error === "net::ERR_ABORTED")
        return;
      const shown = page.waitForEvent("domcontentloaded", { timeout: 5 * SECOND }).catch(pageHasMovedOn);
      this.failure = { url: request.url(), error, shown };
    });
    page.on("popup", (popup) => {
      this.add(popup);
      note("The page opened a new tab, which is now the current one. browser_back closes it.");
      const [oldest] = this.all;
      if (oldest && this.all.length > MOST.tabs) this.discard(oldest, `The oldest of ${MOST.tabs} tabs was closed.`);
    });
    this.show(tab);
    return tab;
  }

  show(tab: Tab): void {
    this.all = [...this.all.filter((other) => other !== tab), tab];
    this.#moved();
  }

  discard(tab: Tab, why: string): void {
    this.rules.note(why);
    this.#remove(tab);
    tab.page.close().catch(pageHasMovedOn);
  }

  /** Waits for what an action has set off: a new tab, or a new document. */
  async settle(): Promise<void> {
    // A turn of the page's event loop, in which its handlers act.
    await this.all.at(-1)?.page.evaluate("new Promise((done) => setTimeout(done, 50))").catch(pageHasMovedOn);
    await within(5 * SECOND, this.#popup ?? Promise.resolve());
    this.#popup = undefined;
    const loading = this.all.at(-1)?.page.waitForLoadState("load", { timeout: 0 });
    // A page is of use long before its last advertisement has come.
    if (loading) await within(3 * SECOND, loading.catch(pageHasMovedOn));
  }

  /** A load that never ends, or a script that never yields, would hold up every later action. */
  async unstick(): Promise<void> {
    const tab = this.all.at(-1);
    if (!tab) return;
    const probe = tab.cdp.then((cdp) => cdp.send("Page.stopLoading")).then(() => tab.page.evaluate("0"));
    if (!(await within(5 * SECOND, Promise.allSettled([probe]))))
      this.discard(tab, "The page no longer answered, so it was closed.");
  }

  readConsole(clear: boolean): Mapping {
    const fields = {
      console_messages: this.#messages.filter(({ type }) => type !== "exception"),
      js_errors: this.#messages.filter(({ type }) => type === "exception").map(({ text }) => text),
      cut: this.#dropped > 0 ? `This leaves out ${plural(this.#dropped, "earlier message")}.` : undefined,
    };
    if (clear) [this.#messages, this.#dropped] = [[], 0];
    return fields;
  }

  async #attach(page: Page): Promise<CDPSession> {
    const cdp = await page.context().newCDPSession(page);
    cdp.on("Page.windowOpen", () => {
      this.#popup = page.waitForEvent("popup").catch(pageHasMovedOn);
    });
    cdp.on("Page.frameNavigated", ({ frame }) => {
      if (!frame.parentId && this.all.at(-1)?.page === page) this.#moved();
    });
    await this.rules.guard(page, cdp);
    await cdp.send("Page.enable");
    return cdp;
  }

  #remove(tab: Tab): void {
    if (tab === this.all.at(-1)) this.#moved();
    this.all = this.all.filter((other) => other !== tab);
  }

  #moved(): void {
    this.moves++;
    this.refs.forget();
  }

  #record(type: string, text: string): void {
    this.#messages.push({ type, text: oneLine(text, MOST.characters) });
    if (this.#messages.length > MOST.messages && this.#messages.shift()) this.#dropped++;
  }
}

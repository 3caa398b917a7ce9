import { withinLimit } from "../../base/abort.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { DAY, formatDuration, SECOND, within } from "../../base/time.ts";
import type { UrlGuard } from "../../base/url-guard.ts";
import type { Home } from "../../home/paths.ts";
import { whenStopping } from "../stopping.ts";
import type { ToolContext } from "../types.ts";
import { urlGuardFor } from "../web/guard.ts";
import { openCamofox } from "./camofox.ts";
import { openChromium } from "./chromium.ts";
import { describeObstacles, type Mode, recentMode } from "./mode.ts";
import { type Action, type Driver, NO_PAGE, type Outcome, PageGone, type Vet } from "./types.ts";
import { verdictOn } from "./vet.ts";

const REMEMBERED_LOSSES = 200;
const MAY_SEND: readonly Action["verb"][] = ["click", "type", "press", "evaluate", "cdp", "dialog"];
const STOP_LIMIT = 15 * SECOND;

interface Session {
  driver: Promise<Driver>;
  /** The settings that it was opened with. */
  setup: string;
  /** That of the latest call. It also judges what the page does between calls. */
  guard: UrlGuard;
  log: Log;
  /** Undefined during a call. */
  idle?: NodeJS.Timeout | undefined;
}

/** A profile's open browsers, one for each conversation. */
class Browsers {
  /** The least recently used comes first. */
  readonly #sessions = new Map<string, Session>();
  /** Why a conversation's browser was closed, until the model has been told. */
  readonly #losses = new Map<string, string>();
  readonly #closing = new Set<Promise<void>>();

  async act(context: ToolContext, action: Action, limitMs: number): Promise<Outcome> {
    const { settings, origin, log, signal } = context;
    const { conversation } = origin;
    const { browser, security } = settings.config;
    const mode = recentMode(settings);
    if (Array.isArray(mode)) throw new UserError(describeObstacles(mode));
    const guard = await urlGuardFor(settings, browser.allow_private_urls);
    if (action.verb === "navigate" && action.url !== "about:blank") {
      const verdict = await verdictOn(action.url, guard);
      if ("problem" in verdict) throw new UserError(verdict.problem);
    }
    signal.throwIfAborted();

    const { inactivity_timeout, command_timeout: _, max_sessions, ...lasting } = browser;
    const setup = JSON.stringify([mode, lasting, security.allow_private_urls]);
    if (this.#sessions.get(conversation)?.setup !== setup) this.#close(conversation, "the browser's settings changed");
    const loss = this.#losses.get(conversation);
    this.#losses.delete(conversation);
    const gone = loss && `The earlier page is gone, with whatever was typed into it, because ${loss}.`;

    const existing = this.#sessions.get(conversation);
    if (!existing && action.verb !== "navigate" && !(mode.kind === "camofox" && browser.camofox.adopt_existing_tab))
      throw new UserError(`${gone ?? "Pages do not outlast a restart of Kerux."} ${NO_PAGE}`);
    if (!existing) this.#makeRoom(max_sessions);
    const vet: Vet = (url) => verdictOn(url, session.guard);
    const session: Session = existing ?? { driver: this.#open(mode, context, vet), setup, guard, log };
    clearTimeout(session.idle);
    Object.assign(session, { guard, idle: undefined });
    this.#sessions.delete(conversation);
    this.#sessions.set(conversation, session);

    try {
      const outcome = await withinLimit(DAY, signal, async () => {
        const driver = await session.driver;
        signal.throwIfAborted();
        return driver.act(action, limitMs);
      });
      if (!outcome) throw new PageGone("the browser stopped answering");
      const idleMs = inactivity_timeout * SECOND;
      const why = `the browser was closed after ${formatDuration(idleMs)} without use`;
      session.idle = setTimeout(() => this.#close(conversation, why), idleMs).unref();
      return gone ? { ...outcome, notes: [gone, ...outcome.notes] } : outcome;
    } catch (error) {
      if (!(error instanceof PageGone)) {
        // Closing is also what keeps a click that still waits for its element from landing after a /stop.
        this.#close(conversation, signal.aborted ? "its turn was stopped" : (loss ?? ""));
        throw error;
      }
      log.warn(`A browser was lost: ${error.message}`, { turn: origin.turnId });
      const doubt = MAY_SEND.includes(action.verb) ? ". If that was during this call, it may have had its effect" : "";
      this.#close(conversation, error.message + doubt);
      if (!existing) throw new UserError(`The page could not be opened, because ${error.message}.`, { cause: error });
      // That opens a new browser, or says that the page is gone. No click is made twice.
      return this.act(context, action, limitMs);
    }
  }

  async stop(): Promise<void> {
    for (const conversation of this.#sessions.keys()) this.#close(conversation, "Kerux stopped");
    // What is still open after that is closed by the worker, when it finds itself alone.
    await within(STOP_LIMIT, Promise.all(this.#closing));
  }

  async #open(mode: Mode, context: ToolContext, vet: Vet): Promise<Driver> {
    const driver = await (mode.kind === "camofox"
      ? openCamofox(mode.url, context, vet)
      : openChromium(mode, context, vet));
    context.log.info("Browser opened", { turn: context.origin.turnId, mode: "name" in mode ? mode.name : mode.kind });
    return driver;
  }

  #makeRoom(limit: number): void {
    for (const [conversation, { idle }] of this.#sessions) {
      if (idle && this.#sessions.size >= limit) this.#close(conversation, "another conversation needed its place");
    }
    if (this.#sessions.size >= limit)
      throw new UserError(`All of the ${limit} browsers that browser.max_sessions allows are busy. Try again shortly.`);
  }

  #close(conversation: string, why: string): void {
    const session = this.#sessions.get(conversation);
    if (!session) return;
    clearTimeout(session.idle);
    this.#sessions.delete(conversation);
    if (why) this.#losses.set(conversation, why);
    const [oldest = ""] = this.#losses.keys();
    if (this.#losses.size > REMEMBERED_LOSSES) this.#losses.delete(oldest);

    const close = async (driver: Driver): Promise<void> => {
      await driver.close();
      session.log.info("Browser closed", { why });
    };
    const closing: Promise<void> = session.driver
      // The call that opened it has reported a failure to open.
      .then(close, () => undefined)
      .catch((error) => session.log.warn(`A browser could not be closed: ${messageOf(error)}`))
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

const byHome = new Map<string, Browsers>();

export function browsersOf({ dir }: Home): Browsers {
  const browsers = byHome.get(dir) ?? new Browsers();
  byHome.set(dir, browsers);
  return browsers;
}

whenStopping(async (homeDir) => byHome.get(homeDir)?.stop());

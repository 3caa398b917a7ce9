import { type ChildProcess, fork } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, UserError } from "../../base/errors.ts";
import type { Env } from "../../base/fetch.ts";
import { oneLine } from "../../base/text.ts";
import { MINUTE, SECOND, within } from "../../base/time.ts";
import { childEnvironment } from "../../home/child-env.ts";
import type { FromWorker, Order, ToWorker } from "./protocol.ts";
import { type Outcome, PageGone, type Vet } from "./types.ts";

/** The worker keeps each time limit itself. One that is this much later is stuck. */
const PATIENCE = MINUTE;
const CLOSE_LIMIT = 10 * SECOND;

/** The process that holds Playwright, which is too large to load into the gateway. It ends with its last session. */
export class WorkerProcess {
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  readonly #vets = new Map<number, Vet>();
  readonly #waiting = new Map<number, (reply: FromWorker) => void>();
  #count = 0;
  /** Why it takes no more orders. */
  #fate: string | undefined;

  constructor(env: Env) {
    // Chromium's profile goes in here, so that whichever process survives can remove it.
    const scratch = mkdtempSync(join(tmpdir(), "kerux-browser-"));
    // The build puts it beside the other files of the bundle.
    const child = fork(new URL("./browser.worker.js", import.meta.url), [scratch], {
      env: { ...childEnvironment(env, ["NODE_EXTRA_CA_CERTS"]), TMPDIR: scratch },
      execArgv: [],
      // Ctrl-C in a terminal chat stops the turn, and not the browser.
      detached: true,
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    let complaint = "";
    child.stderr?.on("data", (data) => {
      complaint = (complaint + data).slice(-4000);
    });
    child.on("message", (message: FromWorker) => void this.#receive(message));
    this.#child = child;
    this.#ended = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(error.message));
      child.on("exit", (code, signal) => resolve(signal ?? /^\w*Error.*/m.exec(complaint)?.[0] ?? `exit code ${code}`));
    }).then(async (how) => {
      this.#fail(`the browser's process ended (${oneLine(how, 300)})`);
      // A Chromium that has lost its worker writes for a moment more. What cannot be removed is the system's to clear.
      await Promise.allSettled([rm(scratch, { recursive: true, force: true, maxRetries: 10 })]);
    });
  }

  get isAlive(): boolean {
    return this.#fate === undefined;
  }

  /** The number of a new session. */
  admit(vet: Vet): number {
    this.#vets.set(++this.#count, vet);
    return this.#count;
  }

  /** @throws UserError, PageGone */
  async ask(order: Order, limitMs: number): Promise<Outcome | undefined> {
    const reply = await within(limitMs + PATIENCE, this.#post(order));
    if (!reply) {
      this.#fail("the browser stopped answering");
      throw new PageGone(this.#fate);
    }
    if (reply.type === "failed") throw new (reply.gone ? PageGone : UserError)(reply.message);
    return reply.type === "done" ? reply.outcome : undefined;
  }

  async dismiss(session: number): Promise<void> {
    // However that goes, the session is over when the process is.
    await within(CLOSE_LIMIT, this.#post({ type: "close", session }));
    this.#vets.delete(session);
    if (this.#vets.size > 0) return;
    this.#fate ??= "the browser was closed";
    if (this.#child.connected) this.#child.disconnect();
    await within(CLOSE_LIMIT, this.#ended);
    this.#child.kill("SIGKILL");
  }

  #post(order: Order): Promise<FromWorker> {
    const id = ++this.#count;
    if (this.#fate) return Promise.resolve({ id, type: "failed", message: this.#fate, gone: true });
    return new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      this.#send({ id, ...order });
    });
  }

  #send(message: ToWorker): void {
    // A closed channel means that the process is ending, and its exit reports that.
    this.#child.send(message, () => undefined);
  }

  async #receive(message: FromWorker): Promise<void> {
    const { id } = message;
    if (message.type !== "vet") {
      this.#waiting.get(id)?.(message);
      this.#waiting.delete(id);
      return;
    }
    const verdict = await this.#vets
      .get(message.session)?.(message.url)
      .catch((error) => ({ problem: `The guard failed: ${messageOf(error)}`, refused: true }));
    this.#send({ id, type: "verdict", verdict: verdict ?? { problem: "The browser is closed.", refused: true } });
  }

  #fail(why: string): void {
    this.#fate ??= why;
    this.#child.kill("SIGKILL");
    for (const [id, resolve] of this.#waiting) resolve({ id, type: "failed", message: this.#fate, gone: true });
    this.#waiting.clear();
  }
}

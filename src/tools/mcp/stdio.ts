import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { type JSONRPCMessage, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { hasCode, messageOf, UserError } from "../../base/errors.ts";
import { formatBytes, oneLine } from "../../base/text.ts";
import { SECOND, within } from "../../base/time.ts";
import { childEnvironment } from "../../home/child-env.ts";
import { expandTilde } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import { noSuchCommand, type ServerConfig } from "./entries.ts";
import { MAX_MESSAGE_BYTES } from "./limits.ts";
import { LineReader } from "./lines.ts";

const EXIT_GRACE = SECOND;
const KEPT_LINES = 6;
/** Ends a process group once its own input closes, which the kernel sees to even if the gateway is killed. */
const WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"';

/**
 * A server that is a child process. The library's own transport signals only the child, which leaves the real server
 * behind `npx` or `uvx` running, and does not say how it ended.
 */
export class StdioTransport implements Transport {
  onclose?: (() => void) | undefined;
  onerror?: ((error: Error) => void) | undefined;
  onmessage?: ((message: JSONRPCMessage) => void) | undefined;
  /** How the process ended, if it did so unasked. */
  ending: string | undefined;
  readonly #reader = new LineReader();
  readonly #lastLines: string[] = [];
  #unended = "";
  #unendedBytes = 0;
  #child: ChildProcessWithoutNullStreams | undefined;
  #exited: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  /** @param onLine is given each line of the server's standard error, and any output that is no message. */
  constructor(
    private readonly config: ServerConfig,
    private readonly settings: Settings,
    private readonly onLine: (line: string) => void,
  ) {}

  get lastWords(): string {
    return this.#lastLines.join(" | ");
  }

  async start(): Promise<void> {
    const { command = "", args, env, cwd } = this.config;
    const folder = cwd && expandTilde(cwd);
    if (folder && !existsSync(folder)) throw new UserError(`Its cwd, ${folder}, does not exist.`);
    const options = { env: { ...childEnvironment(this.settings.env), ...env }, cwd: folder, detached: true };
    const child = spawn(expandTilde(command), args, options);
    if (child.pid) this.#attend(child);
    try {
      await once(child, "spawn");
    } catch (cause) {
      const why = hasCode(cause, "ENOENT") ? noSuchCommand(command) : `It could not be started: ${messageOf(cause)}`;
      throw new UserError(why, { cause });
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#reader.noteSent(message);
    this.#child?.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  #attend(child: ChildProcessWithoutNullStreams): void {
    this.#child = child;
    const report = (error: Error): void => this.onerror?.(error);
    const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, String(child.pid)], {
      env: childEnvironment(this.settings.env),
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    for (const emitter of [watchdog, child.stdin, child.stdout, child.stderr]) emitter.on("error", report);
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => this.#take(chunk));
    createInterface({ input: child.stderr }).on("line", (line) => this.#note(line));

    const drained = new Promise((resolve) => child.once("close", resolve));
    this.#exited = new Promise((resolve) => {
      child.once("exit", (code, signal) => resolve(signal ? `It was killed by ${signal}.` : `It exited with ${code}.`));
    }).then(async (ending) => {
      if (!this.#closing) this.ending = String(ending);
      // Whatever it started goes with it.
      this.#signal("SIGKILL");
      watchdog.kill("SIGKILL");
      await within(EXIT_GRACE, drained);
      for (const stream of child.stdio) stream?.destroy();
      this.onclose?.();
    });
  }

  /** The library's reader drops a line that is no JSON without a word, and `readline` also breaks lines inside JSON. */
  #take(chunk: string): void {
    const lines = chunk.split("\n");
    this.#unendedBytes += Buffer.byteLength(lines[0] ?? "");
    lines[0] = this.#unended + lines[0];
    if (this.#unendedBytes > MAX_MESSAGE_BYTES) {
      this.ending = `It sent a message of more than ${formatBytes(MAX_MESSAGE_BYTES)}.`;
      this.#child?.stdout.destroy();
      return void this.close();
    }
    this.#unended = lines.pop() ?? "";
    if (lines.length > 0) this.#unendedBytes = Buffer.byteLength(this.#unended);
    for (const line of lines) this.#read(line);
  }

  #read(line: string): void {
    const { stray, message } = this.#reader.read(line);
    this.#note(stray);
    if (message) this.onmessage?.(message);
  }

  #note(written: string): void {
    const line = oneLine(this.settings.mask(written), 2000);
    if (!line) return;
    this.onLine(line);
    // A stack's frames would push out the error that they belong to.
    if (!/^(at .*:\d|[}^]+$|Node\.js v\d)/.test(line)) this.#lastLines.push(oneLine(line, 200));
    if (this.#lastLines.length > KEPT_LINES) this.#lastLines.shift();
  }

  /** In the order that the protocol asks for: the end of its input, then each signal. */
  async #close(): Promise<void> {
    const exited = this.#exited.then(() => true);
    this.#child?.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      if (await within(EXIT_GRACE, exited)) return;
      this.#signal(signal);
    }
    await within(EXIT_GRACE, exited);
  }

  #signal(signal: NodeJS.Signals): void {
    try {
      if (this.#child?.pid) process.kill(-this.#child.pid, signal);
    } catch (error) {
      // macOS answers EPERM for a group that holds only zombies.
      if (!hasCode(error, "ESRCH", "EPERM")) throw error;
    }
  }
}

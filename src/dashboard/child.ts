import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { messageOf } from "../base/errors.ts";
import { SECOND, within } from "../base/time.ts";
import type { Home } from "../home/paths.ts";

// The dashboard as a gateway's child. It ends when its channel to the gateway closes, as it does at a kill too.

const MARK = "KERUX_DASHBOARD_CHILD";
const RESTART_DELAY = 2 * SECOND;
const STOP_LIMIT = 3 * SECOND;

export function isChild(): boolean {
  return process.env[MARK] === "1" && !!process.send;
}

/** In the child: calls `stop` once the gateway has gone. */
export function followParent(stop: () => void): void {
  if (!isChild()) return;
  process.on("disconnect", stop);
  // Otherwise a dashboard that could not start would stay.
  process.channel?.unref();
  if (!process.connected) stop();
}

export function tellParent(): void {
  // If the gateway has gone meanwhile, `followParent` sees to it.
  if (isChild()) process.send?.("listening", () => undefined);
}

/** Starts it again after a crash. One that could not start has said why, and the gateway goes on without it. */
export class DashboardChild {
  #child: ChildProcess | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isStopping = false;

  constructor(
    private readonly home: Home,
    private readonly warn: (message: string) => void,
  ) {
    this.#start();
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    clearTimeout(this.#timer);
    const child = this.#child;
    if (!child?.kill("SIGTERM")) return;
    const exited = once(child, "exit");
    if (!(await within(STOP_LIMIT, exited)) && child.kill("SIGKILL")) await exited;
  }

  #start(): void {
    const args = ["--home", this.home.root, "-p", this.home.profile, "dashboard", "--no-open"];
    const env = { ...process.env, [MARK]: "1", NOTIFY_SOCKET: undefined, KERUX_SUPERVISED: undefined };
    let hasListened = false;
    this.#child = fork(process.argv[1] ?? "", args, {
      env,
      execArgv: [],
      stdio: ["ignore", "inherit", "inherit", "ipc"],
    })
      .on("message", () => {
        hasListened = true;
      })
      .on("error", (error) => this.warn(`The dashboard's process failed: ${messageOf(error)}`))
      .on("exit", (code, signal) => {
        if (this.#isStopping || code === 0) return;
        if (!hasListened)
          return this.warn(
            "The dashboard did not start, and the gateway goes on without it. `kerux dashboard` tries again.",
          );
        this.warn(`The dashboard ended with ${signal ?? `exit code ${code}`}, and is started again.`);
        this.#timer = setTimeout(() => this.#start(), RESTART_DELAY);
      });
  }
}

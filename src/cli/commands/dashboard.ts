import { spawn } from "node:child_process";
import { fstatSync } from "node:fs";
import { text } from "node:stream/consumers";
import { messageOf, UserError } from "../../base/errors.ts";
import { formatRecord, isAtLeast } from "../../base/log-record.ts";
import { SECOND, within } from "../../base/time.ts";
import { followParent, isChild, tellParent } from "../../dashboard/child.ts";
import { makeLink } from "../../dashboard/links.ts";
import { hashPassword } from "../../dashboard/passwords.ts";
import { STOP_SIGNALS } from "../../health/service/keeper.ts";
import { signalHolder } from "../../health/service/process.ts";
import { until } from "../../health/service/until.ts";
import { type DashboardRun, dashboardFile, runningDashboard } from "../../home/dashboard-run.ts";
import type { Home } from "../../home/paths.ts";
import { requireHome } from "../context.ts";
import { type Options, print, remark } from "../output.ts";

const STOP_LIMIT = 5 * SECOND;

interface DashboardOptions extends Options {
  host?: string;
  port?: number;
  open: boolean;
  insecure?: boolean;
  link?: boolean;
  status?: boolean;
  stop?: boolean;
  hashPassword?: boolean;
}

export async function dashboard(options: DashboardOptions): Promise<void> {
  if (options.hashPassword) return print(await hashPassword(await readPassword()));
  const home = requireHome(options);
  if (!(options.link || options.status || options.stop)) return run(home, options);
  const running = runningDashboard(home);
  if (!running && options.link) throw new UserError("No dashboard is running. `kerux dashboard` starts one.");
  if (!running) {
    print("No dashboard is running.");
    process.exitCode = options.status ? 1 : 0;
  } else if (options.stop) await stop(home, running);
  else
    print(
      options.link ? linksTo(running).join("\n") : `The dashboard is running (pid ${running.pid}) at ${running.url}`,
    );
}

async function run(home: Home, options: DashboardOptions): Promise<void> {
  if ((options.port ?? 0) > 65_535) throw new UserError("--port must be from 0 to 65535.");
  if (options.host?.trim() === "") throw new UserError("--host needs an address. 0.0.0.0 means all of them.");
  if (options.insecure) remark("--insecure has no effect: the dashboard always asks for a sign-in.");
  const stopAsked = new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, resolve);
    followParent(() => resolve(undefined));
  });
  // Left alone, it would open Node's debugger.
  process.on("SIGUSR1", () => undefined);

  const { startDashboard } = await import("../../dashboard/start.ts");
  const started = await startDashboard(home, options, (record) => {
    if (isAtLeast(record.level, "warn")) remark(formatRecord(record));
  });
  const { run, close, warnings } = started;
  for (const warning of warnings) remark(warning);
  const where = close ? "Dashboard" : `The dashboard is already running (pid ${run.pid})`;
  print(
    writesToJournal()
      ? `${where}: ${run.url}. \`kerux dashboard --link\` prints a sign-in link.`
      : `${where}: ${linksTo(run).join("\n  or ")}`,
    !isChild() && `HERMES_DASHBOARD_READY port=${new URL(run.url).port || 80}`,
  );
  if (options.open) openBrowser(makeLink(run.url, run.key, "opened"));
  if (!close) return;
  tellParent();
  await stopAsked;
  await within(STOP_LIMIT, close());
  process.exit(0);
}

/** One for this machine, and one for dashboard.public_url. */
function linksTo({ url, publicOrigin, key }: DashboardRun): string[] {
  return [url, ...(publicOrigin ? [publicOrigin] : [])].map((origin) => makeLink(origin, key));
}

/** A link must not be left in a log that others may read. */
function writesToJournal(): boolean {
  const { dev, ino } = fstatSync(process.stdout.fd);
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

function openBrowser(link: string): void {
  const isMac = process.platform === "darwin";
  // With no display, xdg-open would start a text browser in this terminal.
  if (!(isMac || process.env.DISPLAY || process.env.WAYLAND_DISPLAY)) return;
  spawn(isMac ? "open" : "xdg-open", [link], { stdio: "ignore", detached: true })
    .on("error", (error) => remark(`No browser was opened (${messageOf(error)}). Open the link yourself.`))
    .unref();
}

async function stop(home: Home, { pid }: DashboardRun): Promise<void> {
  const holder = { pid, lock: dashboardFile(home, "lock"), command: /\bdashboard\b/ };
  const isGone = (): boolean => runningDashboard(home)?.pid !== pid;
  const endWith = async (signal: NodeJS.Signals): Promise<boolean | undefined> =>
    signalHolder(holder, signal) ? until(STOP_LIMIT + SECOND, isGone) : isGone();
  if (!(await endWith("SIGTERM")) && !(await endWith("SIGKILL")))
    throw new UserError(
      `The dashboard (pid ${pid}) could not be stopped. If it is another user's, or runs on another host or in a container, stop it from there.`,
    );
  print(`The dashboard (pid ${pid}) has stopped.`);
}

async function readPassword(): Promise<string> {
  const typed = process.stdin.isTTY
    ? await (await import("@clack/prompts")).password({ message: "Password", output: process.stderr })
    : (await text(process.stdin)).replace(/\r?\n$/, "");
  if (typeof typed !== "string" || typed === "") throw new UserError("No password was given, so no hash was made.");
  return typed;
}

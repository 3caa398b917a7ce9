import { messageOf, UserError } from "../../base/errors.ts";
import { formatRecord, isAtLeast, type LogRecord } from "../../base/log-record.ts";
import { SECOND, within } from "../../base/time.ts";
import { DashboardChild } from "../../dashboard/child.ts";
import { ensureHome } from "../../gateway/first-start.ts";
import { Gateway } from "../../gateway/gateway.ts";
import { Restarts } from "../../gateway/restarts.ts";
import { isKept, isSupervised, joinKeeper, keep, RESTART_CODE, STOP_SIGNALS } from "../../health/service/keeper.ts";
import { Notifier } from "../../health/service/notify.ts";
import { DEFAULT_PROFILE, listProfiles, selectHome } from "../../home/paths.ts";
import { formatBanner } from "../banner.ts";
import { type Options, print, remark } from "../output.ts";

const STOP_LIMIT = 7.5 * SECOND;

interface RunOptions extends Options {
  all?: boolean;
  replace?: boolean;
  dashboard?: boolean;
  verbose?: boolean;
  quiet?: boolean;
}

export async function run(options: RunOptions): Promise<void> {
  if (options.all && options.profile)
    throw new UserError("--all serves every profile, so it cannot go with -p. Drop one of them.");
  const all = options.all ?? false;
  const home = selectHome(all ? { ...options, profile: DEFAULT_PROFILE } : options);
  // Listening from the start makes a signal during start-up a clean stop too.
  const stop = new AbortController();
  const stopAsked = new Promise((resolve) => stop.signal.addEventListener("abort", resolve));
  for (const signal of STOP_SIGNALS) process.on(signal, () => stop.abort());
  // A gateway that is still starting has nothing to restart.
  let restarts: Restarts | undefined;
  process.on("SIGUSR1", () => restarts?.onSignal());
  joinKeeper(() => stop.abort());

  // The banner sums up the start, so warnings begin after it. `-v` leaves nothing out, since work begins before.
  let isStarted = false;
  const echo = (profile: string, record: LogRecord): void => {
    const isReply = process.stderr.isTTY && record.reply !== undefined;
    const isWanted = options.verbose || isAtLeast(record.level, isStarted ? "warn" : "error") || (isStarted && isReply);
    if (options.quiet || !isWanted) return;
    remark(formatRecord(all ? { ...record, msg: `[${profile}] ${record.msg}` } : record));
  };

  if (options.replace && !isKept()) await (await import("./service.ts")).makeWay(home, options);
  const created = !(all && listProfiles(home.root).length > 1) && (await ensureHome(home));
  const gateway = await Gateway.start({ home, all, echo });
  process.on("uncaughtException", (error) => {
    for (const { log } of gateway.profiles.values())
      log.error("The gateway crashed; its work resumes at the next start", error);
    process.exit(1);
  });
  restarts = new Restarts(gateway);
  await restarts.watch();
  print(formatBanner(gateway, options, created), "");
  isStarted = true;
  const notifier = new Notifier((message) => {
    for (const { log } of gateway.profiles.values()) log.always("error", message);
  });
  notifier.ready(`Serving ${all ? "all profiles" : `profile ${home.profile}`}`, () => gateway.stall());
  const warn = (message: string): void => gateway.profiles.values().next().value?.log.always("warn", message);
  const dashboard = options.dashboard ? new DashboardChild(home, warn) : undefined;

  await Promise.race([stopAsked, restarts.due]);
  restarts.close();
  const doing = stop.signal.aborted ? "Stopping" : "Restarting";
  print(`${doing}. Unfinished work resumes at the next start.`);
  const stopping = Promise.all([gateway.stop(), notifier.stopping(doing), dashboard?.stop()]);
  const stopped = await within(STOP_LIMIT, stopping);
  if (!stopped) remark("Some work did not end in time. It is in the ledger, and resumes at the next start.");
  if (!stop.signal.aborted && !isSupervised()) {
    process.removeAllListeners("uncaughtException");
    process.on("uncaughtException", (error) => remark(`Work from before the restart failed: ${messageOf(error)}`));
    if (!stopped) await gateway.abandon();
    // `kerux profile use` may have named another profile since.
    const choice = all ? [] : ["-p", home.profile];
    process.exit(stop.signal.aborted ? 0 : await keep([...process.argv.slice(2), ...choice]));
  }
  process.exit(stop.signal.aborted ? 0 : RESTART_CODE);
}

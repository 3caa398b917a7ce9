import { UserError } from "../../base/errors.ts";
import { formatRecord, isAtLeast, type LogRecord } from "../../base/log-record.ts";
import { SECOND, within } from "../../base/time.ts";
import { ensureHome } from "../../gateway/first-start.ts";
import { Gateway } from "../../gateway/gateway.ts";
import { DEFAULT_PROFILE, listProfiles, selectHome } from "../../home/paths.ts";
import { formatBanner } from "../banner.ts";
import { type Options, print, remark } from "../output.ts";

const STOP_LIMIT = 7.5 * SECOND;

interface RunOptions extends Options {
  all?: boolean;
  verbose?: boolean;
  quiet?: boolean;
}

export async function run(options: RunOptions): Promise<void> {
  if (options.all && options.profile)
    throw new UserError("--all serves every profile, so it cannot go with -p. Drop one of them.");
  const all = options.all ?? false;
  const home = selectHome(all ? { ...options, profile: DEFAULT_PROFILE } : options);
  // Listening from the start makes a signal during start-up a clean stop too.
  const stopAsked = new Promise<void>((resolve) => {
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => resolve());
  });

  // A file size limit must be a failed write, which is reported, and not the end of the process.
  process.on("SIGXFSZ", () => undefined);

  // The banner says all that start-up logs, so the console begins after it.
  let isStarted = false;
  const echo = (profile: string, record: LogRecord): void => {
    const isWanted =
      options.verbose || isAtLeast(record.level, "warn") || (process.stderr.isTTY && record.reply !== undefined);
    if (options.quiet || !isWanted || !(isStarted || record.level === "error")) return;
    remark(formatRecord(all ? { ...record, msg: `[${profile}] ${record.msg}` } : record));
  };

  const created = !(all && listProfiles(home.root).length > 1) && (await ensureHome(home));
  const gateway = await Gateway.start({ home, all, echo });
  process.on("uncaughtException", (error) => {
    for (const { log } of gateway.profiles.values())
      log.error("The gateway crashed; its work resumes at the next start", error);
    process.exit(1);
  });
  print(formatBanner(gateway, options, created), "");
  isStarted = true;

  await stopAsked;
  print("Stopping. Unfinished work resumes at the next start.");
  const stopped = await within(
    STOP_LIMIT,
    gateway.stop().then(() => true),
  );
  if (!stopped) remark("Some work did not end in time. It is in the ledger, and resumes at the next start.");
  process.exit(0);
}

import { isSystemError, messageOf, UserError } from "../base/errors.ts";
import type { Lock } from "../base/lock.ts";
import type { LogRecord } from "../base/log-record.ts";
import { isStorageFault } from "../base/sqlite.ts";
import { SECOND } from "../base/time.ts";
import { isUnencrypted } from "../home/dashboard-access.ts";
import { type DashboardRun, ownDashboard, runningDashboard, writeDashboardRun } from "../home/dashboard-run.ts";
import type { Home } from "../home/paths.ts";
import { dashboardSettings } from "../home/sections/dashboard.ts";
import { Links } from "./links.ts";
import { serve } from "./server.ts";
import { Site } from "./site.ts";

/** Long enough for the dashboard of a gateway that was just killed to end. */
const LOCK_PATIENCE = 1.5 * SECOND;

export interface Started {
  run: DashboardRun;
  warnings: string[];
  /** Absent when another process is this home's dashboard. `run` is then that one's. */
  close?: () => Promise<void>;
}

interface Address {
  host?: string;
  port?: number;
}

/** @throws UserError when it cannot listen. */
export async function startDashboard(home: Home, wish: Address, echo: (record: LogRecord) => void): Promise<Started> {
  const warnings: string[] = [];
  /** It must start on a full disk too, though it then cannot be found by other commands. */
  const unrecorded = (error: unknown): Lock => {
    if (!(isSystemError(error) || isStorageFault(error) || error instanceof UserError)) throw error;
    warnings.push(`--link, --status and --stop will not find this dashboard: ${messageOf(error)}`);
    return { release: () => undefined };
  };
  const lock = await ownDashboard(home, LOCK_PATIENCE).catch(unrecorded);
  if (!lock) return { run: findOther(home, wish), warnings };

  const [site, links] = [new Site(home, echo), new Links()];
  const settings = site.settings();
  const usual = settings?.config.dashboard ?? dashboardSettings.dashboard.parse(undefined);
  const { host = usual.host, port = usual.port } = wish;
  const listener = await serve(site, links, host, port);
  const { publicOrigin, faults } = site.access();
  const run = { pid: process.pid, profile: home.profile, host, url: listener.url, publicOrigin, key: links.key };
  try {
    writeDashboardRun(home, run);
  } catch (error) {
    unrecorded(error);
  }

  const fault = site.faultOf(home.profile);
  if (fault) warnings.push(`The settings cannot be read${settings ? "" : ", so only a link can sign in"}: ${fault}`);
  if (isUnencrypted(host, publicOrigin))
    warnings.push(
      `The dashboard listens on ${host} without encryption. Put an HTTPS proxy or an SSH tunnel before it.`,
    );
  site.log.info("Dashboard started", { url: run.url, pid: run.pid });
  const close = async (): Promise<void> => {
    await listener.close(0);
    await site.close();
    lock.release();
  };
  return { run, close, warnings: [...warnings, ...faults].map(site.mask()) };
}

function findOther(home: Home, { host, port }: Address): DashboardRun {
  const other = runningDashboard(home);
  if (!other) throw new UserError("Another dashboard is starting or stopping on this home. Try again in a moment.");
  if ((host ?? other.host) === other.host && (!port || port === Number(new URL(other.url).port || 80))) return other;
  throw new UserError(
    `This home's dashboard is already running (pid ${other.pid}) at ${other.url}. To move it, first run: kerux dashboard --stop`,
  );
}

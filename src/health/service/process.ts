import { realpathSync } from "node:fs";
import { hasCode, UserError } from "../../base/errors.ts";
import { isLive } from "../../base/node-report.ts";
import { commandOf, openFilesOf } from "../../base/processes.ts";
import { SECOND } from "../../base/time.ts";
import { isOnThisHost, nodeLockOf, nodesInHome } from "../../home/node-files.ts";
import { soleGateway } from "../../home/owner.ts";
import type { Home } from "../../home/paths.ts";
import { until } from "./until.ts";

const TERM_PATIENCE = 15 * SECOND;
const KILL_PATIENCE = 5 * SECOND;

/** A profile's only gateway, or one of its nodes on this host. */
export interface Addressee {
  home: Home;
  node?: string | undefined;
}

function find({ home, node }: Addressee): { pid?: number | undefined } | undefined {
  return node
    ? nodesInHome(home).find((each) => each.name === node && isLive(each) && isOnThisHost(each))
    : soleGateway(home);
}

/** A process that has recorded its pid, which may be of another host or container. */
interface Holder {
  pid: number;
  /** The file that it keeps open. */
  lock: string;
  /** What tells it where there is no /proc. */
  command: RegExp;
}

/** Sends the signal only if the pid is really that process here. Returns whether it did. */
export function signalHolder({ pid, lock, command }: Holder, signal: NodeJS.Signals): boolean {
  try {
    const isIt =
      process.platform === "linux" ? openFilesOf(pid).includes(realpathSync(lock)) : command.test(commandOf(pid) ?? "");
    return pid > 0 && isIt && process.kill(pid, signal);
  } catch (error) {
    // It has just ended, or is another user's.
    if (hasCode(error, "ENOENT", "ESRCH", "EPERM")) return false;
    throw error;
  }
}

/** Signals the gateway, if the pid that it has recorded is really that process. Returns the pid. */
export function signalGateway(gateway: Addressee, signal: NodeJS.Signals): number | undefined {
  const { home, node } = gateway;
  const running = find(gateway);
  if (!running) return undefined;
  const { pid = 0 } = running;
  if (signalHolder({ pid, lock: node ? nodeLockOf(home, node) : home.lock, command: /\bgateway\b.*\brun\b/ }, signal))
    return pid;
  if (!find(gateway)) return undefined;
  throw new UserError(
    `The gateway of profile "${home.profile}" belongs to another user or runs in a container. Signal it from there.`,
  );
}

/** SIGTERM, and SIGKILL if that is not enough. The ledger makes either safe. */
export async function endGateway(gateway: Addressee): Promise<"stopped" | "killed"> {
  const pid = signalGateway(gateway, "SIGTERM");
  const isGone = (): boolean => pid === undefined || commandOf(pid) === undefined;
  if (await until(TERM_PATIENCE, isGone)) return "stopped";
  if (find(gateway)?.pid !== pid) return "stopped";
  signalGateway(gateway, "SIGKILL");
  if (await until(KILL_PATIENCE, isGone)) return "killed";
  throw new UserError(`pid ${pid} outlived SIGKILL, so it is probably waiting on a disk or a network mount.`);
}

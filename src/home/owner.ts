import { rmSync } from "node:fs";
import { UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import { type Lock, waitForLock } from "../base/lock.ts";
import { isLive } from "../base/node-report.ts";
import { replaceFile } from "./edit.ts";
import { isHeld } from "./held.ts";
import { isOnThisHost, nearestWebhookUrl, nodesInHome } from "./node-files.ts";
import type { Home } from "./paths.ts";

/** Long enough to outlast a command that is only looking at the lock. */
const LOCK_PATIENCE = 500;

/** What a running gateway says about itself. Only the lock proves that it still runs. */
export interface RunInfo {
  /** Absent for a node on another host. */
  pid?: number | undefined;
  /** In a cluster, the node that all but the address is of. */
  node?: string;
  started_at?: string;
  webhook_url?: string | undefined;
}

export class ProfileBusy extends UserError {}

/** Makes this process the profile's only gateway. */
export async function ownProfile(home: Home): Promise<Lock> {
  const lock = await waitForLock(home.lock, LOCK_PATIENCE);
  if (!lock) {
    const { pid } = readRunInfo(home);
    const holder = pid ? `Another Kerux gateway (pid ${pid})` : "Another Kerux gateway";
    throw new ProfileBusy(`${holder} is already serving profile "${home.profile}". Stop it first.`);
  }
  try {
    writeRunInfo(home);
  } catch (error) {
    lock.release();
    throw error;
  }
  return {
    release() {
      rmSync(home.runFile, { force: true });
      lock.release();
    },
  };
}

export function writeRunInfo(home: Home, webhookUrl?: string): void {
  const info: RunInfo = {
    pid: process.pid,
    started_at: new Date(performance.timeOrigin).toISOString(),
    webhook_url: webhookUrl,
  };
  replaceFile(home.runFile, `${JSON.stringify(info)}\n`, { durable: false });
}

/** The gateway that is serving the profile, if one is. Of a cluster's nodes, it is the one that leads. */
export function runningGateway(home: Home): RunInfo | undefined {
  return soleGateway(home) ?? leadingNode(home);
}

function leadingNode(home: Home): RunInfo | undefined {
  const nodes = nodesInHome(home).filter(isLive);
  const node = nodes.find(({ leads, state }) => leads && state === "running") ?? nodes[0];
  if (!node) return undefined;
  return {
    ...{ node: node.name, pid: isOnThisHost(node) ? node.pid : undefined },
    ...{ started_at: new Date(node.startedAt).toISOString(), webhook_url: nearestWebhookUrl(nodes) },
  };
}

/** The gateway that has the profile to itself, with its ledger in kerux.db. */
export function soleGateway(home: Home): RunInfo | undefined {
  return isHeld(home.lock) ? readRunInfo(home) : undefined;
}

function readRunInfo(home: Home): RunInfo {
  return parseJsonObject(readText(home.runFile) ?? "") ?? {};
}

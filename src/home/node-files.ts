import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import { readText, UnreadableFile } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import { type Lock, waitForLock } from "../base/lock.ts";
import { isLoopback } from "../base/network.ts";
import { FORGOTTEN_AFTER, FROZEN_AFTER, type NodeReport, type NodeState } from "../base/node-report.ts";
import { SECOND } from "../base/time.ts";
import { replaceFile } from "./edit.ts";
import { isHeld } from "./held.ts";
import type { Home } from "./paths.ts";

// Each node keeps a copy of its report in the home that the nodes share. It serves whatever has to signal a node, and
// whatever must know of one without PostgreSQL, or while that is away. No node decides anything by it.

/** Another host's file lock may not show here, so its node counts as running while its copy is this young. */
const TRUSTED_FOR = 15 * SECOND;

const folderOf = (home: Home): string => join(home.dir, "run", "nodes");
const reportOf = (home: Home, node: string): string => join(folderOf(home), `${node}.json`);
export const nodeLockOf = (home: Home, node: string): string => join(folderOf(home), `${node}.lock`);

export const isOnThisHost = ({ host }: Pick<NodeReport, "host">): boolean => host === hostname();

/** Shows this host's other processes that the node lives, for as long as it does. */
export async function ownNodeFiles(home: Home, node: string): Promise<Lock> {
  mkdirSync(folderOf(home), { recursive: true, mode: 0o700 });
  const lock = await waitForLock(nodeLockOf(home, node), SECOND);
  if (!lock) throw new UserError(`${nodeLockOf(home, node)} is held by another process. Start this node again.`);
  return {
    release() {
      removeNodeFiles(home, node);
      lock.release();
    },
  };
}

export function writeNodeFile(home: Home, report: NodeReport): void {
  replaceFile(reportOf(home, report.name), `${JSON.stringify(report)}\n`, { durable: false });
}

export function removeNodeFiles(home: Home, node: string): void {
  for (const path of [reportOf(home, node), nodeLockOf(home, node)]) rmSync(path, { force: true });
}

/** Removes what nodes left that were lost long ago. */
export function sweepNodeFiles(home: Home): void {
  for (const node of namesIn(home)) {
    const writtenAt = statSync(reportOf(home, node), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - writtenAt > FORGOTTEN_AFTER && !isHeld(nodeLockOf(home, node))) removeNodeFiles(home, node);
  }
}

/** The profile's nodes, as far as the home shows them. The oldest comes first. */
export function nodesInHome<Vitals>(home: Home): NodeState<Vitals>[] {
  const nodes = namesIn(home).flatMap((node): NodeState<Vitals>[] => {
    const report = readReport<Vitals>(home, node);
    if (!report) return [];
    const silentMs = Math.max(0, Date.now() - report.at);
    const lives = isHeld(nodeLockOf(home, node)) || (!isOnThisHost(report) && silentMs < TRUSTED_FOR);
    if (!lives) return silentMs < FORGOTTEN_AFTER ? [{ ...report, leads: false, silentMs, state: "lost" }] : [];
    return [{ ...report, silentMs, state: silentMs < FROZEN_AFTER ? "running" : "frozen" }];
  });
  return nodes.toSorted((a, b) => a.startedAt - b.startedAt);
}

/** Where this host reaches a node's webhooks. One that listens on every address names only its own loopback. */
export function webhookUrlOf(node: NodeReport): string | undefined {
  if (!node.webhookUrl || isOnThisHost(node)) return node.webhookUrl;
  const { hostname, port } = new URL(node.webhookUrl);
  return isLoopback(hostname) ? `http://${node.host}:${port}` : node.webhookUrl;
}

/** For whoever needs one address. This host's is the surest to answer. */
export function nearestWebhookUrl(nodes: readonly NodeState[]): string | undefined {
  const answering = nodes.filter(({ state, webhookUrl }) => state === "running" && webhookUrl);
  const node = answering.find(isOnThisHost) ?? answering[0];
  return node && webhookUrlOf(node);
}

function namesIn(home: Home): string[] {
  const files = existsSync(folderOf(home)) ? readdirSync(folderOf(home)) : [];
  return files.filter((file) => file.endsWith(".json")).map((file) => file.slice(0, -".json".length));
}

function readReport<Vitals>(home: Home, node: string): NodeReport<Vitals> | undefined {
  const read = (): string => readText(reportOf(home, node)) ?? "";
  let text: string;
  try {
    text = read();
  } catch (error) {
    // On a network file system, a file that is replaced while it is read is gone.
    if (!(error instanceof UnreadableFile)) throw error;
    text = read();
  }
  const report = parseJsonObject(text);
  return report?.name === node ? (report as unknown as NodeReport<Vitals>) : undefined;
}

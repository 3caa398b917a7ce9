import { constants, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../base/files.ts";
import type { Problem } from "../base/findings.ts";
import { parseJsonObject } from "../base/json.ts";
import { isLive, type NodeState } from "../base/node-report.ts";
import { procFile } from "../base/processes.ts";
import { formatDuration, SECOND, sleep } from "../base/time.ts";
import { nodesInHome } from "../home/node-files.ts";
import { soleGateway } from "../home/owner.ts";
import type { Home } from "../home/paths.ts";

/** How often a gateway renews its record. */
export const VITALS_INTERVAL = 2 * SECOND;
/** An older record is watched for this long again before its gateway counts as frozen. */
const FRESH_FOR = 4 * SECOND;
const LOOK_INTERVAL = 100;
/** Room for the incidents of a full disk is taken while there still is some. */
const LEAST_BYTES = 16 * 1024;

// Times are milliseconds since the epoch.

export interface ChannelVitals {
  name: string;
  /** How it receives. Absent for one that only sends. */
  receiving?: string | undefined;
  /** When its receiver last showed that it works, with or without a message. */
  workedAt?: number | undefined;
  receivedAt?: number | undefined;
  sentAt?: number | undefined;
  /** The id of an open incident of its. */
  fault?: string | undefined;
}

export interface ProviderVitals {
  name: string;
  role: "main" | "fallback";
  workedAt?: number | undefined;
  fault?: string | undefined;
}

export interface McpVitals {
  name: string;
  state: "connecting" | "connected" | "failed" | "invalid" | "disabled";
  transport?: string | undefined;
  /** Why it does not work. */
  cause?: string | undefined;
  /** As the model knows them. */
  tools: string[];
  workedAt?: number | undefined;
}

/** What only the running process knows of a profile. */
export interface Vitals {
  pid: number;
  at: number;
  startedAt: number;
  memory: { rss: number; heap: number };
  channels: ChannelVitals[];
  providers: ProviderVitals[];
  /** Absent from the record of an older gateway. */
  mcp?: McpVitals[];
  parts: { name: string; workedAt?: number | undefined; isStuck: boolean }[];
  alertTargets: string[];
  /** Filled only while the ledger cannot hold them, or commands read another. */
  unstored: Problem[];
}

const pathOf = (home: Home): string => join(home.dir, "kerux.health");

/** Keeps the record in a file, where renewing it costs no commit and no sync. */
export class VitalsFile {
  #bytes = 0;

  constructor(private readonly home: Home) {}

  /** In place and never shorter than before, which works on a full disk too. */
  write(vitals: Vitals): void {
    const text = Buffer.from(JSON.stringify(vitals));
    const padded = Buffer.alloc(Math.max(LEAST_BYTES, this.#bytes, text.length), " ");
    text.copy(padded);
    const flag = constants.O_WRONLY | constants.O_CREAT | (this.#bytes === 0 ? constants.O_TRUNC : 0);
    writeFileSync(pathOf(this.home), padded, { flag: flag as unknown as string, mode: 0o600 });
    this.#bytes = padded.length;
  }

  remove(): void {
    rmSync(pathOf(this.home), { force: true });
  }
}

/** The lead's record, with each last success and each fault taken from whichever of the nodes has it. */
export function jointVitals(nodes: readonly NodeState<Vitals>[]): Vitals | undefined {
  const all = nodes.toSorted((a, b) => Number(b.leads) - Number(a.leads)).map(({ vitals }) => vitals);
  const join = <T extends Omit<ChannelVitals, "receiving">>(parts: T[]): T[] =>
    Array.from(new Set(parts.map(({ name }) => name)), (name) => {
      const same = parts.filter((part) => part.name === name);
      const last = (key: "workedAt" | "receivedAt" | "sentAt"): number | undefined =>
        Math.max(...same.map((part) => part[key] ?? 0)) || undefined;
      const times = { workedAt: last("workedAt"), receivedAt: last("receivedAt"), sentAt: last("sentAt") };
      return { ...(same[0] as T), ...times, fault: same.find(({ fault }) => fault)?.fault };
    });
  const [channels, providers] = [all.flatMap((each) => each.channels), all.flatMap((each) => each.providers)];
  return all[0] && { ...all[0], channels: join(channels), providers: join(providers) };
}

export interface Signs {
  /** The last record of this gateway, fresh or not. */
  vitals: Vitals | undefined;
  frozen: Problem | undefined;
}

/**
 * The signs of life of the gateway that holds the profile. A record that looks old is watched for a change, so that a
 * clock that was set, a machine that has just woken and a gateway that is starting raise no alarm.
 */
export async function readSigns(home: Home, pid: number | undefined, isRunning: () => boolean): Promise<Signs> {
  const nodes = nodesInHome<Vitals>(home).filter(isLive);
  // Which of a cluster's nodes is frozen, the ledger says.
  if (nodes.length > 0 && !soleGateway(home)) return { vitals: jointVitals(nodes), frozen: undefined };
  const read = (): Vitals | undefined =>
    parseJsonObject(readText(pathOf(home), { lenient: true }) ?? "") as Vitals | undefined;
  const first = read();
  const frozen = (why: string): Signs => ({
    vitals: first?.pid === pid ? first : undefined,
    frozen: { finding: "gateway.frozen", subject: "gateway", evidence: `pid ${pid} holds the profile, and ${why}.` },
  });
  if (pid && /^State:\s+T/m.test(procFile(pid, "status") ?? "")) return frozen(`is stopped: kill -CONT ${pid}`);
  const isFresh = (vitals: Vitals): boolean =>
    vitals.at !== first?.at || (vitals.pid === pid && Math.abs(Date.now() - vitals.at) < FRESH_FOR);
  const giveUpAt = performance.now() + FRESH_FOR;
  for (let vitals = first; performance.now() < giveUpAt; vitals = read()) {
    if (vitals && isFresh(vitals)) return { vitals, frozen: undefined };
    await sleep(LOOK_INTERVAL);
  }
  if (!isRunning()) return { vitals: undefined, frozen: undefined };
  const silence = first && first.pid === pid && formatDuration(Math.max(FRESH_FOR, Date.now() - first.at));
  return frozen(`has not renewed ${pathOf(home)} ${silence ? `for ${silence}` : "since it started"}`);
}

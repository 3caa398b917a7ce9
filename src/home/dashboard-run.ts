import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import { type Lock, waitForLock } from "../base/lock.ts";
import { replaceFile } from "./edit.ts";
import { isHeld } from "./held.ts";
import type { Home } from "./paths.ts";

/** What a root home's one dashboard says about itself, once it listens. Only the lock proves that it still runs. */
export interface DashboardRun {
  pid: number;
  /** Whose settings it follows. */
  profile: string;
  /** The address that it is bound to. */
  host: string;
  /** Where this machine reaches it. */
  url: string;
  publicOrigin: string | undefined;
  /** Whoever can read it can make a sign-in link. */
  key: string;
}

/** In a folder that backups leave out, and that the agent's file tools refuse. */
export function dashboardFile({ root }: Home, name: "lock" | "run.json" | "sign-ins.json"): string {
  return join(root, "run", "dashboard", name === "lock" ? "owner.lock" : name);
}

/** Undefined when another process is this home's dashboard. */
export async function ownDashboard(home: Home, patienceMs: number): Promise<Lock | undefined> {
  const path = dashboardFile(home, "lock");
  mkdirSync(join(path, ".."), { recursive: true, mode: 0o700 });
  const lock = await waitForLock(path, patienceMs);
  if (!lock) return undefined;
  const forget = (): void => rmSync(dashboardFile(home, "run.json"), { force: true });
  forget();
  return {
    release() {
      forget();
      lock.release();
    },
  };
}

export function writeDashboardRun(home: Home, run: DashboardRun): void {
  replaceFile(dashboardFile(home, "run.json"), `${JSON.stringify(run)}\n`, { durable: false });
}

export function runningDashboard(home: Home): DashboardRun | undefined {
  if (!isHeld(dashboardFile(home, "lock"))) return undefined;
  return parseJsonObject(readText(dashboardFile(home, "run.json")) ?? "") as DashboardRun | undefined;
}

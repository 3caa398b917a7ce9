import { existsSync, realpathSync } from "node:fs";
import { describeProcess, holdersOf } from "../../base/processes.ts";
import { systemctlFor } from "../../hermes/units.ts";
import { DEFAULT_PROFILE } from "../../home/paths.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";

export function otherHolders(file: string): number[] {
  return existsSync(file) ? holdersOf([realpathSync(file)]) : [];
}

/** The command that stops or restarts the profile's Hermes gateway. */
export async function gatewayCommand(profile: ProfileEvidence, verb: "stop" | "restart"): Promise<string> {
  const unit = await profile.knownUnit();
  if (unit) return systemctlFor(unit, verb);
  return `hermes ${profile.name === DEFAULT_PROFILE ? "" : `-p ${profile.name} `}gateway ${verb}`;
}

/** What must be stopped before `file` can be replaced: the gateway of one of `users`, or whatever has it open. */
export async function whatToStop(file: string, users: readonly ProfileEvidence[]): Promise<string | undefined> {
  for (const profile of users) {
    if (file !== profile.home.database && (await profile.hermes())) {
      return `The running gateway of profile ${profile.name} uses ${file}. Stop it first: ${await gatewayCommand(profile, "stop")}`;
    }
    if (file === profile.home.database && profile.kerux())
      return `The running Kerux gateway of profile ${profile.name} uses ${file}. Stop it first.`;
  }
  const holders = otherHolders(file);
  return holders.length > 0
    ? `${file} is open in ${holders.map(describeProcess).join(", ")}. Stop that first.`
    : undefined;
}

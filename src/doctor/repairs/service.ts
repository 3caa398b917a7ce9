import { hasCode, UserError } from "../../base/errors.ts";
import { commandOf, procFile, startTimeOf } from "../../base/processes.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { HERMES_GATEWAY_COMMAND } from "../../hermes/process.ts";
import { controlUnit, DASHBOARD_UNIT, systemctlFor, type Unit } from "../../hermes/units.ts";
import type { Repair } from "../types.ts";

const TERM_PATIENCE = 20 * SECOND;
const KILL_PATIENCE = 5 * SECOND;

export function restartRepair(unit: Unit): Repair {
  const verbs =
    unit.properties.ActiveState === "failed" ? (["reset-failed", "restart"] as const) : (["restart"] as const);
  return {
    summary: `Run ${verbs.map((verb) => systemctlFor(unit, verb)).join(", then ")}`,
    kind: "restart",
    files: [],
    async apply() {
      for (const verb of verbs) await controlUnit(unit, verb);
      return undefined;
    },
  };
}

/** For a process that no longer answers: SIGTERM, SIGKILL after 20 s, and then a restart of its unit. */
export function forcedRestartRepair(unit: Unit, pid: number | undefined): Repair {
  if (!pid) return restartRepair(unit);
  const born = startTimeOf(pid);
  const isAlive = (): boolean => commandOf(pid) !== undefined && startTimeOf(pid) === born;
  const endWith = async (signal: NodeJS.Signals, patience: number): Promise<boolean> => {
    try {
      if (isAlive()) process.kill(pid, signal);
    } catch (error) {
      if (!hasCode(error, "ESRCH")) throw error;
    }
    for (const until = Date.now() + patience; isAlive() && Date.now() < until; ) await sleep(100);
    return !isAlive();
  };
  return {
    summary: `Send SIGTERM to pid ${pid}, and SIGKILL after 20 s; then run ${systemctlFor(unit, "restart")}`,
    kind: "restart",
    files: [],
    obstacle: async () =>
      !isAlive() || belongsTo(unit, pid)
        ? undefined
        : `Nothing shows that pid ${pid} is ${unit.name}, so it is left alone.`,
    async apply() {
      if (!(await endWith("SIGTERM", TERM_PATIENCE)) && !(await endWith("SIGKILL", KILL_PATIENCE))) {
        throw new UserError(`pid ${pid} outlived SIGKILL, so it is probably waiting on a disk or a network mount.`);
      }
      await controlUnit(unit, "restart");
      return undefined;
    },
  };
}

/** By its control group, or by being the unit's main process with the service's command line. A pid alone proves nothing. */
function belongsTo({ name, properties }: Unit, pid: number): boolean {
  if (procFile(pid, "cgroup")?.split(/[/\n]/).includes(name)) return true;
  const command = name === DASHBOARD_UNIT ? /hermes.*\b(dashboard|serve)\b/s : HERMES_GATEWAY_COMMAND;
  return Number(properties.MainPID) === pid && command.test(commandOf(pid) ?? "");
}

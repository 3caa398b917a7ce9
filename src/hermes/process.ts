import { existsSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import { commandOf, startTimeOf } from "../base/processes.ts";
import type { Home } from "../home/paths.ts";

export const HERMES_GATEWAY_COMMAND = /hermes.*gateway|gateway\/run\.py/s;

/** The pid of the Hermes gateway that is serving this home, if one is. A number alone proves nothing: pids are reused. */
export function liveHermesGateway(home: Home): number | undefined {
  // Hermes's status commands may delete gateway.pid, and the state file holds the same record.
  return ["gateway.pid", "gateway_state.json"].map((name) => livePid(join(home.dir, name))).find(Boolean);
}

function livePid(path: string): number | undefined {
  const text = readText(path, { lenient: true }) ?? "";
  const record = parseJsonObject(text) ?? { pid: text.trim() };
  const pid = Number(record.pid);
  if (!Number.isInteger(pid) || pid <= 0 || pid === process.pid) return undefined;
  if (!HERMES_GATEWAY_COMMAND.test(commandOf(pid) ?? "")) return undefined;
  const startTime = startTimeOf(pid);
  return startTime === undefined || !record.start_time || String(record.start_time) === startTime ? pid : undefined;
}

export function hasHermesRun(home: Home): boolean {
  const traces = ["state.db", "logs/agent.log", "gateway.pid", "gateway_state.json", "sessions/sessions.json"];
  return traces.some((name) => existsSync(join(home.dir, name)));
}

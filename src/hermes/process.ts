import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { hasCode } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import type { Home } from "../home/paths.ts";

/** The pid of the Hermes gateway that is serving this home, if one is. A number alone proves nothing: pids are reused. */
export function liveHermesGateway(home: Home): number | undefined {
  const text = readText(join(home.dir, "gateway.pid"), { lenient: true }) ?? "";
  const record = parseJsonObject(text) ?? { pid: text.trim() };
  const pid = Number(record.pid);
  if (!Number.isInteger(pid) || pid <= 0 || pid === process.pid) return undefined;
  const found = inspect(pid);
  if (!found || !/hermes.*gateway|gateway\/run\.py/s.test(found.command)) return undefined;
  const isSameProcess =
    found.startTime === undefined || !record.start_time || String(record.start_time) === found.startTime;
  return isSameProcess ? pid : undefined;
}

function inspect(pid: number): { command: string; startTime?: string | undefined } | undefined {
  if (process.platform !== "linux") {
    const { stdout } = spawnSync("ps", ["-o", "command=", "-p", String(pid)], { encoding: "utf8" });
    return stdout ? { command: stdout } : undefined;
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    // Field 22, counted after the program's name, which may hold spaces.
    const startTime = stat.slice(stat.lastIndexOf(")") + 2).split(" ")[19];
    return { command: readFileSync(`/proc/${pid}/cmdline`, "utf8"), startTime };
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH")) return undefined;
    throw error;
  }
}

import { httpOrigin, isLoopback, reachableHost } from "../../base/network.ts";
import { listenerOn } from "../../base/processes.ts";
import { commandsOf, NoSystemd, readJournal, type Unit } from "../../hermes/units.ts";
import type { Install } from "../evidence/install.ts";
import { connectionFault } from "../evidence/probe.ts";
import { orNoSystemd } from "../evidence/profile.ts";
import { quote } from "../evidence/quote.ts";
import { forcedRestartRepair } from "../repairs/service.ts";
import type { InstallCheck, Observation } from "../types.ts";
import { describeHolder, failedBind } from "./ports.ts";
import { judgeUnit } from "./services.ts";

function flagsOf(unit: Unit): { host: string; port: number; insecure: boolean } {
  const command = commandsOf(unit, "ExecStart").join(" ");
  const flag = (name: string): string | undefined => new RegExp(`--${name}[ =]+["']?([^\\s"']+)`).exec(command)?.[1];
  return {
    host: flag("host") ?? "127.0.0.1",
    port: Number(flag("port") ?? 9119),
    insecure: /--insecure\b/.test(command),
  };
}

export const dashboard: InstallCheck = {
  name: "dashboard",
  ids: [
    "dashboard.stalled",
    "dashboard.not_listening",
    "dashboard.insecure",
    "service.failed",
    "service.restart_loop",
    "service.stuck_stopping",
    "port.in_use",
  ],
  async run(install, skip) {
    const unit = await install.dashboardUnit();
    if (unit instanceof NoSystemd) throw unit;
    if (!unit) return [];
    const read = await orNoSystemd(readJournal(unit, install.main.since));
    if (read instanceof NoSystemd) skip(`the journal was not read: ${read.message}`);
    const journal = read instanceof NoSystemd ? [] : read;
    const { port } = flagsOf(unit);

    const found = judgeUnit(unit, journal);
    if (unit.properties.ActiveState !== "active") {
      const [failure, holder] = [failedBind(journal, port), describeHolder(port)];
      return failure && holder
        ? [...found, { id: "port.in_use", subject: String(port), evidence: [holder, quote(failure)] }]
        : found;
    }
    if (!(port > 0) || install.scope.offline) {
      skip(port > 0 ? "it was not probed, because --offline was given" : "its unit names no fixed port to probe");
      return found;
    }
    return [...found, ...(await probeDashboard(install, unit))];
  },
};

async function probeDashboard(install: Install, unit: Unit): Promise<Observation[]> {
  const { host, port, insecure } = flagsOf(unit);
  const origin = httpOrigin(reachableHost(host), port);
  const status = await install.dashboardStatus(origin);
  if (status.kind === "answered") {
    // 0.18 ignores the flag and requires sign-in. Before 0.16 the field does not exist.
    const isOpen = insecure && !isLoopback(host) && status.json && !status.json.auth_required;
    const evidence = [
      `${unit.name} runs with --host ${host} --insecure, and ${origin}/api/status does not require sign-in`,
    ];
    return isOpen ? [{ id: "dashboard.insecure", subject: unit.name, evidence }] : [];
  }
  const evidence = [`${unit.name} is active, and ${origin}/api/status gives: ${status.why}`];
  if (await connectionFault(reachableHost(host), port))
    return [{ id: "dashboard.not_listening", subject: unit.name, evidence }];
  const repair = forcedRestartRepair(unit, listenerOn(port)?.pid ?? Number(unit.properties.MainPID));
  return [
    { id: "dashboard.stalled", subject: unit.name, evidence: [...evidence, describeHolder(port) ?? []].flat(), repair },
  ];
}

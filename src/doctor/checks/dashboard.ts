import { httpOrigin, isLoopback, reachableHost } from "../../base/network.ts";
import { listenerOn } from "../../base/processes.ts";
import { commandsOf, NoSystemd, readJournal, type Unit } from "../../hermes/units.ts";
import { accessOf, isUnencrypted, LINK_ONLY } from "../../home/dashboard-access.ts";
import { runningDashboard } from "../../home/dashboard-run.ts";
import type { Install } from "../evidence/install.ts";
import { connectionFault } from "../evidence/probe.ts";
import { linesOf, orNoSystemd } from "../evidence/profile.ts";
import { quote } from "../evidence/quote.ts";
import { forcedRestartRepair } from "../repairs/service.ts";
import type { InstallCheck, Observation, Skip } from "../types.ts";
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
    "dashboard.frozen",
    "dashboard.setting_refused",
    "dashboard.unencrypted",
    "service.failed",
    "service.restart_loop",
    "service.stuck_stopping",
    "port.in_use",
  ],
  async run(install, skip) {
    const [own, unit] = await Promise.all([judgeOwn(install, skip), install.dashboardUnit()]);
    if (!(unit instanceof NoSystemd)) return [...(own ?? []), ...(unit ? await judgeHermes(install, unit, skip) : [])];
    if (!own) throw unit;
    skip(`Hermes's was not examined: ${unit.message}`);
    return own;
  },
};

/** Undefined on a home of Hermes's that runs no Kerux dashboard, where the settings are written for Hermes's. */
async function judgeOwn(install: Install, skip: Skip): Promise<Observation[] | undefined> {
  const { main, readable, scope } = install;
  const run = runningDashboard(main.home);
  if (!run && main.usedByHermes()) return undefined;
  const served = readable.find(({ name }) => name === (run?.profile ?? main.name));
  const { faults, publicOrigin } = served ? accessOf(served.settings()) : LINK_ONLY;
  const found: Observation[] = [];
  if (faults.length > 0) found.push({ id: "dashboard.setting_refused", subject: "dashboard", evidence: faults });
  if (!run) return found;
  if (isUnencrypted(run.host, publicOrigin))
    found.push({ id: "dashboard.unencrypted", subject: run.host, evidence: [`pid ${run.pid} listens on ${run.host}`] });
  if (scope.offline) skip("Kerux's was not probed, because --offline was given");
  const status = scope.offline ? undefined : await install.dashboardStatus(run.url);
  if (status && status.kind !== "answered" && runningDashboard(main.home)) {
    const evidence = [`pid ${run.pid} is running, and ${run.url}/api/status gives: ${status.why}`];
    found.push({ id: "dashboard.frozen", subject: "dashboard", evidence });
  }
  return found;
}

async function judgeHermes(install: Install, unit: Unit, skip: Skip): Promise<Observation[]> {
  const journal = linesOf(await orNoSystemd(readJournal(unit, install.main.since)), skip);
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
}

async function probeDashboard(install: Install, unit: Unit): Promise<Observation[]> {
  const { host, port, insecure } = flagsOf(unit);
  const origin = httpOrigin(reachableHost(host), port);
  const status = await install.dashboardStatus(origin);
  if (status.kind === "answered" && status.json?.product === "kerux") {
    const evidence = [`${unit.name} is active, and what answers on its port is Kerux's dashboard`];
    const remedy = `Run \`kerux dashboard --stop\`, restart ${unit.name}, and give Kerux's another dashboard.port.`;
    return [{ id: "port.in_use", subject: String(port), evidence, remedy }];
  }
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

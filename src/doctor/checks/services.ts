import { homedir } from "node:os";
import { readText, UnreadableFile } from "../../base/files.ts";
import { openFilesOf, procFile } from "../../base/processes.ts";
import { formatBytes, plural } from "../../base/text.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import { commandFor, manager, servicesOf, staleness } from "../../health/service/installed.ts";
import { systemd, unitOf } from "../../health/service/systemd.ts";
import { EVERY } from "../../health/service/types.ts";
import type { LogLine } from "../../hermes/log.ts";
import { commandsOf, hermesRival, NoSystemd, readJournal, systemctlFor, type Unit } from "../../hermes/units.ts";
import { DEFAULT_PROFILE } from "../../home/paths.ts";
import { linesOf, orNoSystemd } from "../evidence/profile.ts";
import { quote } from "../evidence/quote.ts";
import { forcedRestartRepair, restartRepair } from "../repairs/service.ts";
import type { Check, Observation } from "../types.ts";

const EXIT = /Main process exited|\bstatus=\d+\/[A-Z]+/;
/** Hermes 0.13 and 0.16 back off to one restart in five minutes. */
const LOOP_WINDOW = 20 * MINUTE;
const STOP_PATIENCE = 20 * SECOND;
const DROPS_UPDATES = /drop_pending_updates\W{1,5}(true|1)|offset\W{1,4}-1\b/i;
const MOST_MEMORY = 2_000_000_000;

/** The faults that any unit can have. */
export function judgeUnit(unit: Unit, journal: readonly LogLine[]): Observation[] {
  const { name, properties } = unit;
  const { ActiveState, SubState, Result, ExecMainStatus, NRestarts, MainPID } = properties;
  const state = `${name} is ${ActiveState} (${SubState}); result ${Result}, last exit status ${ExecMainStatus}, ${NRestarts ?? 0} restarts`;
  const exits = journal.filter(({ message, time }) => EXIT.test(message) && Date.now() - time < LOOP_WINDOW);
  const lastWords = [
    journal.findLast(({ level }) => level === "error"),
    journal.findLast(({ message }) => EXIT.test(message)),
  ];
  const evidence = [state, ...lastWords.flatMap((line) => (line ? [quote(line)] : []))];

  if (ActiveState === "failed") {
    const remedy = `Run \`${systemctlFor(unit, "reset-failed")} && ${systemctlFor(unit, "restart")}\`.`;
    return [{ id: "service.failed", subject: name, evidence, remedy, repair: restartRepair(unit) }];
  }
  // A planned restart exits too, so only the frequency tells. Without a journal, the counter has to do.
  const isLooping =
    SubState === "auto-restart"
      ? (journal.some(({ message }) => EXIT.test(message)) ? exits.length : Number(NRestarts)) >= 3
      : exits.length >= 5 && Date.now() - (exits.at(-1)?.time ?? 0) < 2 * MINUTE;
  if (isLooping)
    return [
      {
        id: "service.restart_loop",
        subject: name,
        evidence: [...evidence, `${plural(exits.length, "exit")} in the last 20 minutes`],
      },
    ];

  if (!isStuckStopping(unit)) return [];
  return [
    {
      id: "service.stuck_stopping",
      subject: name,
      evidence: [state],
      repair: forcedRestartRepair(unit, Number(MainPID)),
    },
  ];
}

/** One that does not say since when it has been stopping counts as stuck. */
function isStuckStopping({ properties }: Unit): boolean {
  if (properties.ActiveState !== "deactivating") return false;
  const since = Number(properties.StateChangeTimestampMonotonic) / 1000;
  const stoppingFor = Number(process.hrtime.bigint() / 1_000_000n) - since;
  const hasJustBegun = since > 0 && stoppingFor >= 0 && stoppingFor < STOP_PATIENCE;
  return !hasJustBegun;
}

export const gatewayService: Check = {
  name: "gateway service",
  ids: ["service.failed", "service.restart_loop", "service.stuck_stopping", "telegram.drops_updates"],
  async run(profile, skip) {
    const unit = await profile.unit();
    if (unit instanceof NoSystemd) throw unit;
    if (!unit) return [];
    const journal = linesOf(await profile.journal(), skip);

    const evidence = commandsOf(unit, "ExecStartPre").flatMap((command) => {
      const script = scriptsIn(command).find((path) => DROPS_UPDATES.test(codeOf(path)));
      return script || DROPS_UPDATES.test(command)
        ? [`${unit.name}: ExecStartPre ${script ? `runs ${script}, which ` : ""}drops Telegram's pending updates`]
        : [];
    });
    const found = judgeUnit(unit, journal);
    return evidence.length > 0 ? [...found, { id: "telegram.drops_updates", subject: unit.name, evidence }] : found;
  },
};

export const keruxService: Check = {
  name: "Kerux service",
  ids: ["service.failed", "service.restart_loop", "service.stuck_stopping", "service.stale", "service.conflict"],
  async run({ home, since, scope }, skip) {
    const services = servicesOf(home);
    if (services.length === 0) return [];
    const found: Observation[] = [];
    // A service for all profiles is examined once.
    const own = services.filter(
      ({ serves }) => serves !== EVERY || home.profile === (scope.profile ?? DEFAULT_PROFILE),
    );
    for (const service of own) {
      const stale = staleness(service);
      if (stale) found.push({ id: "service.stale", subject: service.name, evidence: [stale] });
      const unit = manager === systemd ? await unitOf(service) : undefined;
      if (!unit) continue;
      const journal = linesOf(await orNoSystemd(readJournal(unit, since)), skip);

      const remedy = `Find why it exits with \`${commandFor(service, "status --deep")}\`.`;
      const faults = judgeUnit(unit, journal);
      found.push(...faults.map((fault) => (fault.id === "service.restart_loop" ? { ...fault, remedy } : fault)));
    }
    const evidence = [
      ...(services.length > 1 ? [`${services.map(({ file }) => file).join(" and ")} serve the same profile`] : []),
      ...[(await hermesRival(home)) ?? []].flat(),
    ];
    return evidence.length > 0 ? [...found, { id: "service.conflict", subject: home.profile, evidence }] : found;
  },
};

function scriptsIn(command: string): string[] {
  return Array.from(command.matchAll(/(?<=^[-+!@]*|[\s"'])(~|%h)?(\/[^\s"';]+)/g), ([, home, path = ""]) =>
    home ? homedir() + path : path,
  );
}

/** A script's text without its comments. */
function codeOf(path: string): string {
  try {
    return (readText(path) ?? "").replace(/^\s*#.*$/gm, "");
  } catch (error) {
    // A program such as /bin/sh, and no script.
    if (error instanceof UnreadableFile) return "";
    throw error;
  }
}

export const gatewayProcess: Check = {
  name: "gateway process",
  ids: ["gateway.not_running", "gateway.resources"],
  async run(profile, skip) {
    const gateway = (await profile.hermes()) ?? profile.kerux();
    if (!gateway)
      return [
        {
          id: "gateway.not_running",
          subject: "gateway",
          evidence: [`Neither Kerux nor Hermes is serving ${profile.home.dir}`],
        },
      ];
    const { pid = 0 } = gateway;
    const memory = Number(/VmRSS:\s+(\d+)/.exec(procFile(pid, "status") ?? "")?.[1]) * 1024;
    if (Number.isNaN(memory)) {
      const isElsewhere = "node" in gateway && !gateway.pid;
      skip(
        isElsewhere
          ? "the node that leads is on another host"
          : "the gateway's memory and open files cannot be read from /proc",
      );
      return [];
    }
    const files = openFilesOf(pid).length;
    const limit = Number(/Max open files\s+(\d+)/.exec(procFile(pid, "limits") ?? "")?.[1]);
    const evidence = [
      `pid ${pid} uses ${formatBytes(memory)} of memory, and has ${files} of at most ${limit} files open`,
    ];
    return [
      {
        id: "gateway.resources",
        subject: "gateway",
        evidence,
        severity: memory > MOST_MEMORY || files > 0.8 * limit ? "warning" : undefined,
      },
    ];
  },
};

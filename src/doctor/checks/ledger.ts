import type { FindingId } from "../../base/findings.ts";
import { parseJsonObject } from "../../base/json.ts";
import { LogReader } from "../../base/log-reader.ts";
import { plural } from "../../base/text.ts";
import { formatLocalTime, HOUR } from "../../base/time.ts";
import { oldestWork } from "../../health/backlog.ts";
import { SUCCEEDS } from "../../health/node-watch.ts";
import { readSigns } from "../../health/vitals.ts";
import { milliseconds } from "../../home/fields.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { ledgerName } from "../../home/ledger-review.ts";
import { soleGateway } from "../../home/owner.ts";
import { STALL_AFTER } from "../../home/sections/health.ts";
import { type Backlog, countBacklog, type Entry, listTurns, readEntry } from "../../ledger/inbox.ts";
import { type Incident, openIncidents } from "../../ledger/incidents.ts";
import { readLedger } from "../../store/open.ts";
import type { Db } from "../../store/store.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { ago, observed } from "../evidence/quote.ts";
import type { Check, Observation } from "../types.ts";
import { describeHolder } from "./ports.ts";
import { CALL_FAULTS, PROVIDER } from "./providers.ts";

/** Incidents that only the gateway can know of. The others are found afresh from the files. */
const FROM_TRAFFIC: readonly FindingId[] = [
  ...CALL_FAULTS,
  "delivery.failing",
  "telegram.token_invalid",
  "github.token_invalid",
  "webhook.script_failed",
];
/** These describe the process, and end with it. */
const WHILE_RUNNING: readonly FindingId[] = [
  "webhook.not_listening",
  "channel.failed",
  "mcp.unavailable",
  "telegram.conflict",
  "telegram.not_receiving",
  "storage.unavailable",
  "storage.unreachable",
  "storage.backlog_full",
  "storage.snapshot_failed",
  "gateway.not_served",
  "gateway.part_stuck",
  "gateway.memory_growing",
  "alerts.undelivered",
  "alerts.heartbeat_failing",
];

function fromIncident({ finding, subject, evidence, count, first_seen, nodes }: Incident, ledger: string): Observation {
  // A node may be on another host.
  const holder =
    finding === "webhook.not_listening" && !nodes ? describeHolder(Number(subject.split(":").at(-1))) : undefined;
  const lines = [
    `${ledger}, incident since ${formatLocalTime(first_seen)}, seen ${plural(count, "time")}: ${evidence}`,
    ...(holder ? [holder] : []),
  ];
  return { id: finding, subject: finding.startsWith("provider.") ? PROVIDER : subject, evidence: lines };
}

export const keruxWork: Check = {
  name: "Kerux's ledger",
  ids: ["turn.parked", "turn.stalled", "delivery.owed", ...FROM_TRAFFIC, ...WHILE_RUNNING],
  async run(profile) {
    const isAnyRunning = !!profile.kerux() || !!profile.sibling("default")?.kerux();
    const counts = ({ finding, last_seen }: Incident): boolean =>
      FROM_TRAFFIC.includes(finding) ? last_seen >= profile.since : isAnyRunning && WHILE_RUNNING.includes(finding);
    const ledger = ledgerName(profile.home);
    const found = await readLedger(ledgerOf(profile.home), async (db) => [
      ...(await openIncidents(db, profile.name)).filter(counts).map((incident) => fromIncident(incident, ledger)),
      ...(await judgeBacklog(db, profile, ledger)),
    ]);
    return found ?? [];
  },
};

const BACKLOGS: readonly [id: FindingId, statuses: (keyof Backlog)[]][] = [
  ["turn.parked", ["parked"]],
  ["turn.stalled", ["queued", "running", "waiting"]],
  ["delivery.owed", ["owed"]],
];

/** Parked work is always a fault. Other work is one when it has no gateway, or is overdue. */
async function judgeBacklog(db: Db, profile: ProfileEvidence, ledger: string): Promise<Observation[]> {
  const backlog = await countBacklog(db, profile.name);
  const overdue = profile.kerux() && (await overdueWork(db, profile));
  const describe = ({ id, route, received_at, status, cause }: Entry): string =>
    `${ledger}: ${id} (route ${route}, received ${ago(received_at)}) is ${status}${cause ? `: ${cause}` : ""}`;
  const found: Observation[] = [];
  for (const [id, statuses] of BACKLOGS) {
    const count = statuses.reduce((sum, status) => sum + backlog[status], 0);
    if (count === 0) continue;
    const isParked = id === "turn.parked";
    const examples =
      overdue && !isParked
        ? overdue.filter((turn) => statuses.some((status) => status === turn.status))
        : await listTurns(db, { profiles: [profile.name], statuses, limit: 3 });
    const note = overdue || isParked ? "" : ", and no gateway is running; start it with `kerux gateway run`";
    if (examples.length > 0)
      found.push({ id, subject: "ledger", evidence: [plural(count, "message") + note, ...examples.map(describe)] });
  }
  return found;
}

/** By the gateway's own measure, in which a retry begins the wait anew and a deliberate wait does not count. */
async function overdueWork(db: Db, profile: ProfileEvidence): Promise<Entry[]> {
  const reading = profile.reading();
  const limit = milliseconds("settings" in reading ? reading.settings.config.alerts.stall_after : STALL_AFTER);
  const late = (await oldestWork(db, profile.name)).filter(({ since }) => Date.now() - since >= limit);
  return (await Promise.all(late.map(({ id }) => readEntry(db, id)))).filter((turn) => turn !== undefined);
}

export const keruxPulse: Check = {
  name: "Kerux's heartbeat",
  ids: ["gateway.frozen"],
  async run(profile) {
    const gateway = soleGateway(profile.home);
    if (!gateway) return [];
    const { frozen } = await readSigns(profile.home, gateway.pid, () => !!soleGateway(profile.home));
    return frozen ? [observed(frozen)] : [];
  },
};

export const keruxLog: Check = {
  name: "Kerux's log",
  ids: ["gateway.crashing", "storage.unavailable"],
  blocking: true,
  run(profile) {
    const { log } = profile.home;
    const deaths: number[] = [];
    let isUp = false;
    let storage: string | undefined;
    for (const line of new LogReader(log).read()) {
      const isWanted = /"Gateway st|storage\.unavailable/.test(line) || line.includes(SUCCEEDS);
      const { msg, time, incident, node } = (isWanted && parseJsonObject(line)) || {};
      if (msg === SUCCEEDS) deaths.push(Date.parse(String(time)));
      // Nodes start and stop beside each other.
      if (node) continue;
      if (msg === "Gateway started" && isUp) deaths.push(Date.parse(String(time)));
      if (msg === "Gateway started" || msg === "Gateway stopped")
        [isUp, storage] = [msg === "Gateway started", undefined];
      // The ledger cannot hold the news that it cannot be written.
      if (incident === "storage.unavailable")
        storage =
          msg === "Incident resolved" ? undefined : `${log}, ${formatLocalTime(Date.parse(String(time)))}: ${msg}`;
    }
    const recent = deaths.filter((time) => Date.now() - time < HOUR);
    const found: Observation[] =
      storage && soleGateway(profile.home)
        ? [{ id: "storage.unavailable", subject: "kerux.db", evidence: [storage] }]
        : [];
    const evidence = [`${log}: ${plural(recent.length, "start")} in the last hour followed no clean stop`];
    return recent.length >= 3 ? [...found, { id: "gateway.crashing", subject: "gateway", evidence }] : found;
  },
};

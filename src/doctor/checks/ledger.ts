import type { FindingId } from "../../base/findings.ts";
import { parseJsonObject } from "../../base/json.ts";
import { LogReader } from "../../base/log-reader.ts";
import { plural } from "../../base/text.ts";
import { formatLocalTime, HOUR } from "../../base/time.ts";
import { SUCCEEDS } from "../../health/node-watch.ts";
import { readSigns } from "../../health/vitals.ts";
import { milliseconds } from "../../home/fields.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { ledgerName } from "../../home/ledger-review.ts";
import { soleGateway } from "../../home/owner.ts";
import { STALL_AFTER } from "../../home/sections/health.ts";
import { countBacklog, listTurns, type Status } from "../../ledger/inbox.ts";
import { type Incident, openIncidents } from "../../ledger/incidents.ts";
import { readLedger } from "../../store/open.ts";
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
    const isRunning = !!profile.kerux();
    const isAnyRunning = isRunning || !!profile.sibling("default")?.kerux();
    const ledger = ledgerName(profile.home);
    const found = await readLedger(ledgerOf(profile.home), async (db) => {
      const counts = await countBacklog(db, profile.name);
      const group = async (id: FindingId, statuses: Status[], count: number, after: number): Promise<Observation[]> => {
        const turns =
          count > 0
            ? await listTurns(db, { profiles: [profile.name], statuses, receivedBefore: Date.now() - after, limit: 3 })
            : [];
        const examples = turns.map(
          (turn) =>
            `${ledger}: ${turn.id} (route ${turn.route}, received ${ago(turn.received_at)}) is ${turn.status}${turn.cause ? `: ${turn.cause}` : ""}`,
        );
        const summary = `${plural(count, "message")}${isRunning || id === "turn.parked" ? "" : ", and no gateway is running; start it with `kerux gateway run`"}`;
        return turns.length > 0 ? [{ id, subject: "ledger", evidence: [summary, ...examples] }] : [];
      };
      const reading = profile.reading();
      const stallAfter = "settings" in reading ? reading.settings.config.alerts.stall_after : STALL_AFTER;
      const patience = isRunning ? milliseconds(stallAfter) : 0;
      const incidents = (await openIncidents(db, profile.name)).filter(({ finding, last_seen }) =>
        FROM_TRAFFIC.includes(finding) ? last_seen >= profile.since : isAnyRunning && WHILE_RUNNING.includes(finding),
      );
      return [
        ...incidents.map((incident) => fromIncident(incident, ledger)),
        ...(await group("turn.parked", ["parked"], counts.parked, 0)),
        ...(await group(
          "turn.stalled",
          ["queued", "running", "waiting"],
          counts.queued + counts.running + counts.waiting,
          patience,
        )),
        ...(await group("delivery.owed", ["owed"], counts.owed, patience)),
      ];
    });
    return found ?? [];
  },
};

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

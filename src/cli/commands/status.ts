import { StorageError } from "../../base/errors.ts";
import type { Problem } from "../../base/findings.ts";
import { isLive, type NodeState } from "../../base/node-report.ts";
import { formatBytes, plural } from "../../base/text.ts";
import { formatDuration, formatLocalTime, SECOND } from "../../base/time.ts";
import { type ProfileStatus, readStatus } from "../../health/status.ts";
import { storageProblem } from "../../health/storage.ts";
import type { ChannelVitals, Vitals } from "../../health/vitals.ts";
import { webhookUrlOf } from "../../home/node-files.ts";
import { type Home, homeOf, listProfiles } from "../../home/paths.ts";
import type { Incident } from "../../ledger/incidents.ts";
import type { Db } from "../../store/store.ts";
import { requireHome, withStore } from "../context.ts";
import { isoTime, type Options, print, printJson, table } from "../output.ts";

export async function status(options: Options): Promise<void> {
  const profiles = await gather(requireHome(options), options);
  const ok = profiles.every((profile) => profile.ok);
  if (options.json) printJson({ ok, profiles: profiles.map(profileJson) });
  else print(profiles.map(describe).join("\n\n"));
  process.exitCode = ok ? 0 : 1;
}

async function gather(home: Home, options: Options): Promise<ProfileStatus[]> {
  const homes = options.profile ? [home] : listProfiles(home.root).map((name) => homeOf(home.root, name));
  const readAll = (ledger: Db | Error | undefined, fault?: Problem): Promise<ProfileStatus[]> =>
    Promise.all(homes.map((each) => readStatus(each, ledger, fault)));
  try {
    return await withStore(home, (store) => readAll(store?.read, store && storageProblem(store)));
  } catch (error) {
    if (error instanceof StorageError) return readAll(error);
    throw error;
  }
}

const age = (time: number): string => formatDuration(Math.max(1, Math.round((Date.now() - time) / SECOND)) * SECOND);
const last = (verb: string, time: number | undefined): string[] => (time ? [`${verb} ${age(time)} ago`] : []);

function describe(profile: ProfileStatus): string {
  const { name, running, frozen, stranded, pid, webhook_url, backlog, oldest, incidents, vitals, nodes } = profile;
  const counts = Object.entries(backlog).flatMap(([state, count]) => (count > 0 ? [`${count} ${state}`] : []));
  const alone = `(pid ${pid})${webhook_url ? `, webhooks at ${webhook_url}` : ""}`;
  const where = nodes.length > 0 ? `on ${plural(nodes.filter(isLive).length, "node")}` : alone;
  const process = `${frozen ? "FROZEN" : "running"} ${where}`;
  const wait = oldest ? `; the oldest for ${age(oldest.since)} (${oldest.id})` : "";
  return [
    `${name}: ${running ? process : "not running"}`,
    `  Messages: ${counts.join(", ") || "none unfinished"}${wait}${stranded ? ". They need `kerux gateway run`." : ""}`,
    ...(nodes.length > 0 ? [table(nodes.map(nodeRow), "  ")] : []),
    ...(vitals && nodes.length === 0 ? [describeProcess(vitals)] : []),
    ...(vitals ? describeVitals(vitals) : []),
    ...incidents.flatMap(({ title, finding, subject, first_seen, evidence, remedy }) => [
      `  ! ${title} (${finding}: ${subject}, since ${formatLocalTime(first_seen)})`,
      `      ${evidence}`,
      `      ${remedy}`,
    ]),
  ].join("\n");
}

function describeProcess({ startedAt, memory }: Vitals): string {
  return `  Process: up ${age(startedAt)}, ${formatBytes(memory.rss)} of memory`;
}

function nodeRow(node: NodeState<Vitals>): string[] {
  const { name, state, leads, pid, version, startedAt, silentMs, vitals } = node;
  const doing = state === "running" ? (leads ? "leads" : state) : state.toUpperCase();
  const facts =
    state === "running"
      ? [`up ${age(startedAt)}`, formatBytes(vitals.memory.rss), webhookUrlOf(node)]
      : [`silent for ${age(Date.now() - silentMs)}`];
  return ["node", name, doing, [`pid ${pid}`, `Kerux ${version}`, ...facts].filter(Boolean).join(", ")];
}

function describeVitals({ alertTargets, channels, providers, mcp = [] }: Vitals): string[] {
  const rows = [
    ...channels.map((channel) => ["channel", channel.name, channel.fault ?? "ok", successesOf(channel)]),
    ...providers.map(({ name, role, fault, workedAt }) => [
      role === "main" ? "model" : `${role} model`,
      name,
      fault ?? (workedAt ? "ok" : "untried"),
      last("replied", workedAt)[0] ?? "no reply yet",
    ]),
    ...mcp.map(({ name, state, tools, workedAt }) => [
      "MCP server",
      name,
      state,
      [...(state === "connected" ? [plural(tools.length, "tool")] : []), ...last("answered", workedAt)].join(", "),
    ]),
  ];
  return [`  Alerts: ${alertTargets.join(", ") || "no target (set alerts.deliver)"}`, table(rows, "  ")];
}

function successesOf({ workedAt, receivedAt, sentAt }: ChannelVitals): string {
  const all = [...last("worked", workedAt), ...last("received", receivedAt), ...last("sent", sentAt)];
  return all.join(", ") || "no success yet";
}

const iso = (time: number | undefined): string | null => isoTime(time ?? null);

function profileJson({ oldest, incidents, vitals, nodes, stranded: _, ...plain }: ProfileStatus): object {
  const stateOf = (fault: string | undefined): object => ({ ok: !fault, incident: fault ?? null });
  return {
    ...plain,
    incidents: incidents.map(incidentJson),
    nodes: nodes.map(nodeJson),
    oldest: oldest
      ? { ...oldest, since: iso(oldest.since), age_seconds: Math.round((Date.now() - oldest.since) / SECOND) }
      : null,
    started_at: iso(vitals?.startedAt),
    heartbeat_at: iso(vitals?.at),
    memory: vitals ? { rss_bytes: vitals.memory.rss, heap_bytes: vitals.memory.heap } : null,
    alert_targets: vitals?.alertTargets ?? [],
    channels: (vitals?.channels ?? []).map(({ name, receiving, fault, workedAt, receivedAt, sentAt }) => ({
      ...{ name, ...stateOf(fault), receiving: receiving ?? null },
      last_success: iso(Math.max(workedAt ?? 0, receivedAt ?? 0, sentAt ?? 0) || undefined),
      ...{ last_received: iso(receivedAt), last_sent: iso(sentAt) },
    })),
    providers: (vitals?.providers ?? []).map(({ name, role, fault, workedAt }) => ({
      ...{ name, role, ...stateOf(fault) },
      last_success: iso(workedAt),
    })),
    mcp_servers: (vitals?.mcp ?? []).map(({ name, state, transport, cause, tools, workedAt }) => ({
      ...{ name, state, ok: state !== "failed" && state !== "invalid", transport, cause, tools },
      last_success: iso(workedAt),
    })),
    parts: (vitals?.parts ?? []).map(({ name, isStuck, workedAt }) => ({
      ...{ name, stuck: isStuck },
      last_success: iso(workedAt),
    })),
  };
}

function nodeJson(node: NodeState<Vitals>): object {
  const { name, host, pid, state, leads, version, vitals } = node;
  return {
    ...{ name, host, pid, state, leads, version, node_version: node.nodeVersion },
    ...{ started_at: iso(node.startedAt), heartbeat_at: iso(node.at), clock_ahead_ms: node.clockAhead ?? null },
    webhook_url: webhookUrlOf(node) ?? null,
    memory: { rss_bytes: vitals.memory.rss, heap_bytes: vitals.memory.heap },
  };
}

function incidentJson(incident: Incident): object {
  const { finding, subject, title, evidence, remedy, count, first_seen, last_seen, nodes } = incident;
  return {
    ...{ id: finding, subject, title, evidence, remedy, count, nodes },
    ...{ first_seen: isoTime(first_seen), last_seen: isoTime(last_seen) },
  };
}

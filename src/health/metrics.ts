import type { IncomingMessage } from "node:http";
import { StorageError } from "../base/errors.ts";
import { CATALOGUE, type Problem } from "../base/findings.ts";
import { isLoopback } from "../base/network.ts";
import { memoize } from "../base/records.ts";
import { isSameSecret } from "../base/same-secret.ts";
import { SECOND } from "../base/time.ts";
import { VERSION } from "../base/version.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import type { Settings } from "../home/settings.ts";
import { openIncidents } from "../ledger/incidents.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { keyOf } from "../ledger/monitor.ts";
import { countQueues, thrifty } from "./backlog.ts";
import type { Watch } from "./watch.ts";

/** A proxy or tunnel on this machine calls from loopback for anyone, and says so in one of these. */
const PROXY_HEADERS = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via", "cf-connecting-ip"];

type Labels = Record<string, string>;
type Sample = [value: number | undefined, labels?: Labels];
type Family = [name: string, type: "gauge" | "counter", help: string, samples: Sample[]];

const queuesOf = memoize((ledger: Ledger) => thrifty(() => countQueues(ledger.store.read, ledger.profile)));

/** The answer to `GET /metrics`, in Prometheus's text format. */
export async function serveMetrics(
  request: IncomingMessage,
  profile: ChannelProfile & { problems(): Promise<Problem[]> },
  watch: Watch,
): Promise<Response> {
  profile.refresh();
  if (!mayRead(request, profile.settings)) {
    const error = "Unauthorized: from beyond this machine, send metrics.token as a bearer token";
    return Response.json({ error }, { status: 401, headers: { "www-authenticate": "Bearer" } });
  }
  const problems = await profile.problems();
  const families = [
    ...healthFamilies(problems.length === 0, await allIncidents(problems, profile), profile, watch),
    ...(await queueFamilies(profile, watch)),
    ...processFamilies(),
  ];
  const text = families.map((family) => render(family, { profile: profile.name })).join("");
  return new Response(text, { headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" } });
}

function mayRead({ socket, headers }: IncomingMessage, { config }: Settings): boolean {
  const peer = socket.remoteAddress?.replace(/^::ffff:/, "") ?? "";
  // The host's name keeps out a web page whose own name was pointed at loopback.
  const host = headers.host?.replace(/:\d+$/, "") ?? "";
  if (isLoopback(peer) && isLoopback(host) && !PROXY_HEADERS.some((name) => name in headers)) return true;
  const given = /^Bearer +(.*)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
  const keys = [config.metrics.token, config.platforms.api_server.extra.key];
  return keys.some((key) => !!key && isSameSecret(given, key));
}

const seconds = (ms: number | undefined): number | undefined => ms && ms / SECOND;

/** A node's readiness leaves out what another node would not do better, and a monitor must see that too. */
async function allIncidents(problems: Problem[], { ledger: { store }, name }: ChannelProfile): Promise<Problem[]> {
  if (!store.cluster || store.fault) return problems;
  try {
    const all = [...problems, ...(await openIncidents(store.read, name))];
    return [...new Map(all.map((problem) => [keyOf(problem), problem])).values()];
  } catch (error) {
    // The outage has only just begun, and is the next answer's incident.
    if (error instanceof StorageError) return problems;
    throw error;
  }
}

function healthFamilies(isReady: boolean, problems: Problem[], { monitor }: ChannelProfile, watch: Watch): Family[] {
  const { channels, providers, parts } = watch.vitals();
  const successes: Sample[] = [
    ...parts.map(({ name, workedAt }): Sample => [seconds(workedAt), { kind: "part", name }]),
    ...providers.map(({ name, workedAt }): Sample => [seconds(workedAt), { kind: "model", name }]),
    ...channels.flatMap(({ name, sentAt, receivedAt }): Sample[] => [
      [seconds(sentAt), { kind: "sent", name }],
      [seconds(receivedAt), { kind: "received", name }],
    ]),
  ];
  const incidents = [...new Set(problems.map(({ finding }) => finding))].map(
    (id): Sample => [problems.filter(({ finding }) => finding === id).length, { id, severity: CATALOGUE[id].level }],
  );
  const counts = Array.from(monitor.counts, ([key, count]): Sample => {
    const [kind = "", ...name] = key.split(":");
    return [count, { kind, name: name.join(":") }];
  });
  const up = ({ name, fault }: { name: string; fault?: string | undefined }): Sample => [fault ? 0 : 1, { name }];
  const stuck = parts.map(({ name, isStuck }): Sample => [Number(isStuck), { name }]);
  return [
    ["kerux_info", "gauge", "The running version.", [[1, { version: VERSION }]]],
    ["kerux_ready", "gauge", "1 while /health/ready answers 200.", [[Number(isReady)]]],
    ["kerux_incidents", "gauge", "Open incidents.", incidents],
    ["kerux_channel_up", "gauge", "1 while the channel has no open incident.", channels.map(up)],
    ["kerux_provider_up", "gauge", "1 while the model has no open incident.", providers.map(up)],
    ["kerux_part_stuck", "gauge", "1 from when a part is found stuck until it works.", stuck],
    ["kerux_last_success_timestamp_seconds", "gauge", "When each thing last worked.", successes],
    ["kerux_successes_total", "counter", "Messages begun, model replies and parts sent.", counts],
  ];
}

async function queueFamilies({ ledger }: ChannelProfile, watch: Watch): Promise<Family[]> {
  try {
    const { turns, parts } = await queuesOf(ledger)();
    const [oldest] = await watch.oldestWork();
    const age = oldest ? Math.max(0, Date.now() - oldest.since) : 0;
    const states = Object.entries(turns).map(([state, count]): Sample => [count, { state }]);
    return [
      ["kerux_turns", "gauge", "Unfinished and parked turns.", states],
      ["kerux_outbox_owed_parts", "gauge", "Message parts whose sending is not confirmed.", [[parts]]],
      ["kerux_oldest_work_age_seconds", "gauge", "The longest wait of undelivered work.", [[seconds(age)]]],
    ];
  } catch (error) {
    // No figure is better than a wrong one, and the incident is among the others.
    if (error instanceof StorageError) return [];
    throw error;
  }
}

function processFamilies(): Family[] {
  const { rss, heapUsed } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  return [
    ["process_resident_memory_bytes", "gauge", "Resident memory.", [[rss]]],
    ["nodejs_heap_size_used_bytes", "gauge", "JavaScript heap in use.", [[heapUsed]]],
    ["process_cpu_seconds_total", "counter", "User and system CPU time.", [[(user + system) / 1e6]]],
    ["process_start_time_seconds", "gauge", "When the process started.", [[seconds(performance.timeOrigin)]]],
  ];
}

function render([name, type, help, samples]: Family, common: Labels): string {
  const quote = (value: string): string => `"${value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = samples.flatMap(([value, labels]) => {
    const pairs = Object.entries({ ...common, ...labels }).map(([key, text]) => `${key}=${quote(text)}`);
    return value === undefined ? [] : [`${name}{${pairs.join()}} ${value}\n`];
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

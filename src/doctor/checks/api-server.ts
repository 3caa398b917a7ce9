import { randomBytes } from "node:crypto";
import { apiSettings, SHORTEST_KEY } from "../../api/settings.ts";
import { isLoopback, reachableHost } from "../../base/network.ts";
import { asMapping, deepMerge, type Mapping, valueAt } from "../../base/records.ts";
import { formatLocalTime } from "../../base/time.ts";
import { setEnvValue } from "../../home/env-file.ts";
import { readFlag } from "../../home/fields.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { ledgerName } from "../../home/ledger-review.ts";
import { API_HOST, API_PORT } from "../../home/sections/api-server.ts";
import { expandVariables } from "../../home/variables.ts";
import { openIncidents } from "../../ledger/incidents.ts";
import { usableKey } from "../../models/keys.ts";
import { readLedger } from "../../store/open.ts";
import { connectionFault } from "../evidence/probe.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { isTraffic, quote } from "../evidence/quote.ts";
import { textRepair } from "../repairs/text.ts";
import type { Check, Observation } from "../types.ts";

interface ApiServer {
  enabled: boolean;
  key: string | undefined;
  host: string;
  port: number;
}

interface HermesServer extends ApiServer {
  /** The settings that Hermes really reads. */
  given: Mapping;
}

export function apiServerOf(profile: ProfileEvidence): ApiServer {
  return profile.isKeruxHome() ? apiSettings(profile.settings()) : asHermesSeesIt(profile);
}

/** The block where it is written, since Kerux's own settings gather its keys from every place. */
function blockAt(profile: ProfileEvidence, key: string): Mapping {
  const data = expandVariables(profile.written().data, profile.settings().env);
  const places = key === "api_server" ? [key] : [`gateway.${key}`, key];
  return deepMerge(...places.map((place) => asMapping(valueAt(data, place.split(".")))));
}

function asHermesSeesIt(profile: ProfileEvidence): HermesServer {
  const { env } = profile.settings();
  const byEnv = readFlag(env.API_SERVER_ENABLED) === true || !!env.API_SERVER_KEY;
  const fromEnv = { key: env.API_SERVER_KEY, host: env.API_SERVER_HOST, port: Number(env.API_SERVER_PORT) };
  const block = blockAt(profile, "platforms.api_server");
  const extra = asMapping(block.extra);
  const given: Mapping = Object.fromEntries(
    (byEnv ? [extra, fromEnv] : [fromEnv, extra]).flatMap(Object.entries).filter(([, value]) => value),
  );
  return {
    enabled: byEnv || readFlag(blockAt(profile, "api_server").enabled ?? block.enabled) === true,
    key: given.key ? String(given.key) : undefined,
    host: String(given.host ?? API_HOST),
    port: Number(given.port) || API_PORT,
    given,
  };
}

export const apiServer: Check = {
  name: "API server",
  ids: ["api.config_ignored", "api.key_missing", "api.not_listening"],
  async run(profile) {
    const server = asHermesSeesIt(profile);
    const ignored = ["api_server", "platforms.api_server"].flatMap((key) => ignoredBlock(profile, key, server));
    if (!profile.isKeruxHome()) return [...ignored, ...(await hermesFaults(profile, server))];
    // The repair could replace a key that is at work.
    const notes = ignored.map(
      ({ id, subject, evidence }): Observation => ({
        ...{ id, subject, evidence, severity: "info" },
        remedy: "Kerux honours the block. Only Hermes needs API_SERVER_ENABLED, API_SERVER_KEY and API_SERVER_PORT.",
      }),
    );
    return [...notes, ...(await keruxFaults(profile))];
  },
};

function fault(id: Observation["id"], ...evidence: string[]): Observation[] {
  return [{ id, subject: "api_server", evidence }];
}

async function keruxFaults(profile: ProfileEvidence): Promise<Observation[]> {
  const { enabled, keyFault } = apiSettings(profile.settings());
  if (!enabled) return [];
  if (keyFault) return fault("api.key_missing", keyFault);
  const incidents =
    profile.kerux() && (await readLedger(ledgerOf(profile.home), (db) => openIncidents(db, profile.name)));
  const deaf = incidents?.find(({ finding }) => finding === "api.not_listening");
  if (!deaf) return [];
  return fault(
    "api.not_listening",
    `${ledgerName(profile.home)}, incident since ${formatLocalTime(deaf.first_seen)}: ${deaf.evidence}`,
  );
}

async function hermesFaults(profile: ProfileEvidence, server: ApiServer): Promise<Observation[]> {
  if (!server.enabled) return [];
  if (!server.key) return fault("api.key_missing", `API_SERVER_KEY is not set in ${profile.home.env}`);
  if (!(await profile.isHermesServing())) return [];

  profile.needNetwork();
  const answer = await connectionFault(reachableHost(server.host), server.port);
  if (!answer) return [];
  const refusal = (await profile.log()).findLast(
    (line) => line.message.includes("Refusing to start") && !isTraffic(line),
  );
  const evidence = [
    `The gateway runs, and the API server's port ${server.port} gives: ${answer}`,
    ...(refusal ? [quote(refusal)] : []),
  ];
  if (server.key.length < SHORTEST_KEY)
    evidence.push(`Hermes 0.18 refuses an API_SERVER_KEY of under ${SHORTEST_KEY} characters`);
  return fault("api.not_listening", ...evidence);
}

function ignoredBlock(profile: ProfileEvidence, key: string, server: HermesServer): Observation[] {
  const outer = blockAt(profile, key);
  const block = key === "api_server" ? { ...asMapping(outer.extra), ...outer } : outer;
  const isLost = (name: string): boolean =>
    !!block[name] && !server.given[name] && !(name === "port" && Number(block.port) === server.port);
  const lost = ["key", "port"].filter(isLost);
  const isBare = key === "api_server" && Object.keys(block).length > 0 && !server.key;
  if (readFlag(block.enabled) === false || (lost.length === 0 && !isBare)) return [];

  const own = server.key ?? usableKey(String(block.key ?? ""), key)?.value;
  const keepsKey = !!server.key || (own?.length ?? 0) >= SHORTEST_KEY;
  const values = {
    API_SERVER_ENABLED: "true",
    ...(profile.settings().env.API_SERVER_KEY
      ? {}
      : { API_SERVER_KEY: keepsKey ? (own ?? "") : randomBytes(32).toString("hex") }),
    API_SERVER_PORT: String(server.given.port ?? (Number(block.port) || API_PORT)),
  };
  const summary = `Set ${Object.keys(values).join(", ")} in .env${keepsKey ? "" : ", with a new key that clients will need"}`;
  const repair = textRepair(profile.home.env, summary, (text) =>
    Object.entries(values).reduce((edited, [name, value]) => setEnvValue(edited, name, value), text),
  );
  const evidence = [
    `${profile.written().at(key.split("."))}: Hermes reads no ${lost.join(" or ") || "key"} from ${key}, and no API_SERVER_ variable stands in`,
  ];
  if (block.host && !isLoopback(String(block.host)))
    evidence.push("Its host is ignored too. The repair stays on loopback; API_SERVER_HOST opens it further");
  return [{ id: "api.config_ignored", subject: key, evidence, repair }];
}

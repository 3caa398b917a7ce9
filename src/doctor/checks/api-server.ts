import { randomBytes } from "node:crypto";
import { isLoopback, reachableHost } from "../../base/network.ts";
import { asMapping, type Mapping } from "../../base/records.ts";
import { setEnvValue } from "../../home/env-file.ts";
import { readFlag } from "../../home/fields.ts";
import { usableKey } from "../../models/keys.ts";
import { connectionFault } from "../evidence/probe.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { isTraffic, quote } from "../evidence/quote.ts";
import { textRepair } from "../repairs/text.ts";
import type { Check, Observation } from "../types.ts";

const DEFAULT_PORT = 8642;
/** Hermes 0.18 refuses shorter ones. */
const SHORTEST_KEY = 16;

export interface ApiServer {
  enabled: boolean;
  key: string | undefined;
  host: string;
  port: number;
  /** The settings that Hermes really reads. */
  given: Mapping;
}

/** The API server as Hermes sees it. */
export function apiServerOf(profile: ProfileEvidence): ApiServer {
  const { env } = profile.settings();
  const byEnv = readFlag(env.API_SERVER_ENABLED) === true || !!env.API_SERVER_KEY;
  const fromEnv = { key: env.API_SERVER_KEY, host: env.API_SERVER_HOST, port: Number(env.API_SERVER_PORT) };
  const extra = asMapping(profile.setting("platforms.api_server.extra"));
  const given: Mapping = Object.fromEntries(
    (byEnv ? [extra, fromEnv] : [fromEnv, extra]).flatMap(Object.entries).filter(([, value]) => value),
  );
  return {
    enabled:
      byEnv ||
      readFlag(profile.setting("api_server.enabled") ?? profile.setting("platforms.api_server.enabled")) === true,
    key: given.key ? String(given.key) : undefined,
    host: String(given.host ?? "127.0.0.1"),
    port: Number(given.port) || DEFAULT_PORT,
    given,
  };
}

export const apiServer: Check = {
  name: "API server",
  ids: ["api.config_ignored", "api.key_missing", "api.not_listening"],
  async run(profile) {
    const server = apiServerOf(profile);
    const found = ["api_server", "platforms.api_server"].flatMap((key) => ignoredBlock(profile, key, server));
    if (!server.enabled) return found;
    if (!server.key)
      return [
        ...found,
        {
          id: "api.key_missing",
          subject: "api_server",
          evidence: [`API_SERVER_KEY is not set in ${profile.home.env}`],
        },
      ];
    if (!(await profile.isHermesServing())) return found;

    profile.needNetwork();
    const fault = await connectionFault(reachableHost(server.host), server.port);
    if (!fault) return found;
    const refusal = (await profile.log()).findLast(
      (line) => line.message.includes("Refusing to start") && !isTraffic(line),
    );
    const evidence = [
      `The gateway runs, and the API server's port ${server.port} gives: ${fault}`,
      ...(refusal ? [quote(refusal)] : []),
    ];
    if (server.key.length < SHORTEST_KEY)
      evidence.push(`Hermes 0.18 refuses an API_SERVER_KEY of under ${SHORTEST_KEY} characters`);
    return [...found, { id: "api.not_listening", subject: "api_server", evidence }];
  },
};

function ignoredBlock(profile: ProfileEvidence, key: string, server: ApiServer): Observation[] {
  const outer = asMapping(profile.setting(key));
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
    API_SERVER_PORT: String(server.given.port ?? (Number(block.port) || DEFAULT_PORT)),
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

import { UserError } from "../../base/errors.ts";
import type { Env } from "../../base/fetch.ts";
import type { Log } from "../../base/log.ts";
import { isHttpUrl } from "../../base/network.ts";
import type { Mapping } from "../../base/records.ts";
import { MINUTE } from "../../base/time.ts";
import { readFlag } from "../../home/fields.ts";
import { CLOUD_KEYS, type CloudName } from "./mode.ts";
import { ask, Refusal, release, type ServiceRequest } from "./service.ts";

/** A browser that costs money until `end` is sent. */
export interface Lease {
  /** A secret: whoever has it drives the browser. */
  url: string;
  end: ServiceRequest;
}

interface Cloud {
  service: string;
  base: [variable: string, usual: string];
  path: string;
  headers(key: string): Record<string, string>;
  order(env: Env): Mapping;
  /** The field of the reply that holds the CDP address. */
  address: string;
  end(env: Env): { method: string; body?: Mapping };
}

const CLOUDS: Record<CloudName, Cloud> = {
  browserbase: {
    service: "Browserbase",
    base: ["BROWSERBASE_BASE_URL", "https://api.browserbase.com"],
    path: "/v1/sessions",
    headers: (key) => ({ "x-bb-api-key": key }),
    // Without keepAlive, a session ends with its connection, whatever happens to this machine.
    order: (env) => ({
      projectId: env.BROWSERBASE_PROJECT_ID || undefined,
      proxies: readFlag(env.BROWSERBASE_PROXIES) ?? true,
      timeout: secondsIn(env, "BROWSERBASE_SESSION_TIMEOUT", 60, 21_600),
      browserSettings: readFlag(env.BROWSERBASE_ADVANCED_STEALTH) ? { advancedStealth: true } : undefined,
    }),
    address: "connectUrl",
    end: (env) => ({
      method: "POST",
      body: { projectId: env.BROWSERBASE_PROJECT_ID || undefined, status: "REQUEST_RELEASE" },
    }),
  },
  "browser-use": {
    service: "Browser Use",
    base: ["BROWSER_USE_BASE_URL", "https://api.browser-use.com/api/v3"],
    path: "/browsers",
    headers: (key) => ({ "x-browser-use-api-key": key }),
    order: () => ({}),
    address: "cdpUrl",
    end: () => ({ method: "PATCH", body: { action: "stop" } }),
  },
  firecrawl: {
    service: "Firecrawl",
    base: ["FIRECRAWL_API_URL", "https://api.firecrawl.dev"],
    path: "/v2/browser",
    headers: (key) => ({ authorization: `Bearer ${key}` }),
    order: (env) => ({ ttl: secondsIn(env, "FIRECRAWL_BROWSER_TTL", 30, 3600) }),
    address: "cdpUrl",
    end: () => ({ method: "DELETE" }),
  },
};

function secondsIn(env: Env, variable: string, least: number, most: number): number | undefined {
  if (!env[variable]) return undefined;
  const seconds = Number(env[variable]);
  if (Number.isInteger(seconds) && seconds >= least && seconds <= most) return seconds;
  throw new UserError(`${variable} must be a number of seconds from ${least} to ${most}.`);
}

/** @throws UserError */
export async function rentBrowser(name: CloudName, env: Env, log: Log): Promise<Lease> {
  const cloud = CLOUDS[name];
  const [variable, usual] = cloud.base;
  const url = (env[variable] || usual).replace(/\/+$/, "") + cloud.path;
  if (!isHttpUrl(url)) throw new UserError(`${variable} holds no http address.`);
  const common = { service: cloud.service, headers: cloud.headers(env[CLOUD_KEYS[name]] ?? "") };
  const create = (body: Mapping): Promise<Mapping> => ask({ ...common, method: "POST", url, body }, env, MINUTE);

  const order = cloud.order(env);
  const reply = await create(order).catch((error) => {
    if (!(error instanceof Refusal && error.status === 402 && order.proxies)) throw error;
    log.warn(`${cloud.service} refused to use its proxies on this plan, so the browser is opened without them.`);
    return create({ ...order, proxies: false });
  });
  const { id, [cloud.address]: address } = reply;
  if (typeof id !== "string") throw new UserError(`${cloud.service} answered without a session.`);
  const end = { ...common, ...cloud.end(env), url: `${url}/${encodeURIComponent(id)}` };
  if (typeof address === "string" && URL.canParse(address)) return { url: address, end };
  await release(end, env);
  throw new UserError(`${cloud.service} answered without the browser's address, so its session was ended.`);
}

import { isHttpUrl, isLoopback } from "../base/network.ts";
import { memoize } from "../base/records.ts";
import { HOUR, SECOND } from "../base/time.ts";
import type { Settings } from "./settings.ts";
import { unsetVariableIn } from "./variables.ts";

const SHORTEST_TOKEN = 16;
const MAX_SCRYPT_BYTES = 256 * 2 ** 20;

export interface ScryptHash {
  cost: { N: number; r: number; p: number; maxmem: number };
  salt: Buffer;
  key: Buffer;
}

/** Who may use the dashboard, and under which names. */
export interface Access {
  login: { username: string; password: string | ScryptHash } | undefined;
  /** For programs, which send it with each request. */
  token: string | undefined;
  /** Sign-ins end when it changes. */
  secret: string;
  /** How long a sign-in lasts without use. */
  idleMs: number;
  /** Names, in lower case and with no port. */
  hosts: string[];
  publicOrigin: string | undefined;
  /** What is set and cannot be used. Each leaves a way in shut, and never open. */
  faults: string[];
}

/** While the settings cannot be read. A link needs the home's owner to make it, and always works. */
export const LINK_ONLY: Access = {
  ...{ login: undefined, token: undefined, secret: "", idleMs: 12 * HOUR },
  ...{ hosts: [], publicOrigin: undefined, faults: [] },
};

export const accessOf = memoize((settings: Settings): Access => {
  const { basic_auth: auth, session_token, public_url, allowed_hosts } = settings.config.dashboard;
  const faults: string[] = [];
  const refuse = (fault: string): undefined => void faults.push(fault);
  const wantsLogin = !!(auth.username || auth.password || auth.password_hash);
  const login = wantsLogin ? loginOf(settings) : undefined;
  const tokenFault = session_token && whyNoToken(session_token, wantsLogin);
  const isOrigin = !!public_url && isHttpUrl(public_url) && new URL(public_url).pathname === "/";
  const publicUrl = isOrigin ? new URL(public_url) : undefined;
  if (public_url && !publicUrl)
    refuse(
      "dashboard.public_url has no effect. It must be an address with no path, such as https://kerux.example.com.",
    );
  const hosts = allowed_hosts.flatMap(
    (name) => hostnameOf(name) ?? refuse(`dashboard.allowed_hosts: "${name}" is no host name.`) ?? [],
  );
  return {
    login: typeof login === "string" ? refuse(`No password can sign in to the dashboard: ${login}`) : login,
    token: tokenFault ? refuse(`The dashboard's session token is not accepted: ${tokenFault}`) : session_token,
    secret: auth.secret ?? "",
    idleMs: auth.session_ttl_seconds * SECOND || LINK_ONLY.idleMs,
    hosts: [...hosts, ...(publicUrl ? [publicUrl.hostname] : [])],
    publicOrigin: publicUrl?.origin,
    faults,
  };
});

export function isUnencrypted(boundTo: string, publicOrigin: string | undefined): boolean {
  return !isLoopback(boundTo) && !publicOrigin?.startsWith("https:");
}

/** The name in a `Host` header's value, if that is all it holds beside a port. */
export function hostnameOf(host: string): string | undefined {
  const isPlain = /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i.test(host) && URL.canParse(`http://${host}`);
  return isPlain ? new URL(`http://${host}`).hostname : undefined;
}

/** Or why there is none. */
function loginOf({ config, env }: Settings): NonNullable<Access["login"]> | string {
  const { username, password, password_hash } = config.dashboard.basic_auth;
  const hash = env.HERMES_DASHBOARD_BASIC_AUTH_PASSWORD ? undefined : password_hash;
  const given = hash ?? password;
  if (!username) return "dashboard.basic_auth has no username.";
  if (!given) return "dashboard.basic_auth has neither password_hash nor password.";
  // Its name would be the password.
  const unset = unsetVariableIn(username) ?? unsetVariableIn(given);
  if (unset) return `dashboard.basic_auth uses \${${unset}}, which is not set. Add it to .env.`;
  const checked = hash ? parseHash(hash) : given;
  return checked
    ? { username, password: checked }
    : "dashboard.basic_auth.password_hash is not scrypt$N$r$p$SALT$KEY. Make one: kerux dashboard --hash-password";
}

function whyNoToken(token: string, wantsLogin: boolean): string | undefined {
  if (wantsLogin) return "dashboard.basic_auth is set, and takes its place.";
  if (unsetVariableIn(token)) return "it names a variable that is not set.";
  return token.length < SHORTEST_TOKEN ? `it has fewer than ${SHORTEST_TOKEN} characters.` : undefined;
}

function parseHash(text: string): ScryptHash | undefined {
  const [, ...fields] = /^scrypt\$(\d+)\$(\d+)\$(\d+)\$([\w+/=]+)\$([\w+/=]{22,})$/.exec(text.trim()) ?? [];
  const [N = 0, r = 0, p = 0] = fields.map(Number);
  const [salt, key] = fields.slice(3).map((field) => Buffer.from(field, "base64"));
  const isCost =
    N > 1 && Number.isInteger(Math.log2(N)) && N < 2 ** (16 * r) && p > 0 && 128 * N * r * p <= MAX_SCRYPT_BYTES;
  return salt && key && key.length >= 16 && isCost
    ? { cost: { N, r, p, maxmem: 4 * MAX_SCRYPT_BYTES }, salt, key }
    : undefined;
}

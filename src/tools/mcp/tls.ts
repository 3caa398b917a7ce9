import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { Agent, EnvHttpProxyAgent, fetch } from "undici";
import { messageOf, UserError } from "../../base/errors.ts";
import { type Fetch, proxiesFor } from "../../base/fetch.ts";
import { expandTilde } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import type { ServerConfig } from "./entries.ts";

/** For a server with certificates of its own. Their paths start from the home. */
export async function fetchWithTls(url: URL, config: ServerConfig, { env, home }: Settings): Promise<Fetch> {
  const read = async (key: string, path: string | undefined): Promise<Buffer | undefined> => {
    try {
      return path === undefined ? undefined : await readFile(resolve(home.dir, expandTilde(path)));
    } catch (cause) {
      throw new UserError(`Its ${key} cannot be read: ${messageOf(cause)}`, { cause });
    }
  };
  const { ssl_verify, client_cert: [cert, key = config.client_key ?? cert, passphrase] = [] } = config;
  const tls = {
    rejectUnauthorized: ssl_verify !== false,
    ca: await read("ssl_verify", typeof ssl_verify === "string" ? ssl_verify : undefined),
    cert: await read("client_cert", cert),
    key: await read("client_key", key),
    passphrase,
  };
  const proxies = proxiesFor(env, url);
  const options = { connect: tls, headersTimeout: 0, bodyTimeout: 0 };
  const dispatcher = proxies ? new EnvHttpProxyAgent({ ...options, ...proxies, requestTls: tls }) : new Agent(options);
  return (to, init) => fetch(String(to), { ...(init as object), dispatcher }) as unknown as Promise<Response>;
}

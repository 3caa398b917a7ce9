import { EnvHttpProxyAgent, fetch } from "undici";

export interface Proxies {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

export function fetchThrough(proxies: Proxies): (url: unknown, init?: object) => Promise<Response> {
  // Callers keep their own time limits.
  const dispatcher = new EnvHttpProxyAgent({ ...proxies, headersTimeout: 0, bodyTimeout: 0 });
  return (url, init) => fetch(String(url), { ...init, dispatcher }) as unknown as Promise<Response>;
}

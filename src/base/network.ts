import { SECOND } from "./time.ts";

export function isLoopback(host: string): boolean {
  return /^(localhost|ip6-localhost|ip6-loopback|\[?::1\]?|127(\.\d{1,3}){3})$/i.test(host);
}

/** On this machine or its own network, so that reaching it needs no internet. */
export function isNearby(host: string): boolean {
  return (
    isLoopback(host) ||
    /^(0\.0\.0\.0|10\.[\d.]+|192\.168\.[\d.]+|172\.(1[6-9]|2\d|3[01])\.[\d.]+|[\w-]+|.*\.(local|lan|internal))$/i.test(
      host,
    )
  );
}

/** Where this machine reaches a server that is bound to `host`. */
export function reachableHost(host: string): string {
  return host === "0.0.0.0" ? "127.0.0.1" : host === "::" ? "::1" : host;
}

export function httpOrigin(host: string, port: number): string {
  return `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

export function isHttpUrl(text: string): boolean {
  return /^https?:\/\//i.test(text) && URL.canParse(text);
}

/** `Retry-After` in milliseconds, whether it gives seconds or a date. */
export function retryAfter(headers: Pick<Headers, "get"> | undefined): number | undefined {
  const value = headers?.get("retry-after")?.trim();
  if (!value) return undefined;
  const ms = /^\d+(\.\d+)?$/.test(value) ? Number(value) * SECOND : Date.parse(value) - Date.now();
  return Number.isFinite(ms) ? Math.max(0, ms) : undefined;
}

/** A database's address, without its password or options. */
export function describeDatabase(url: string): string {
  const { protocol, username, host, pathname } = new URL(url);
  return `${protocol}//${username && `${username}@`}${host}${pathname}`;
}

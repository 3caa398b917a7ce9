import { sharedState } from "./shared-state.ts";

/** Empty values are left out. */
export type Query = Record<string, string | number | null | undefined>;

/** `#/inbox/abc?state=parked` has the parts `inbox` and `abc`. */
export interface Address {
  parts: string[];
  query: Record<string, string>;
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch (error) {
    // A lone percent sign, typed by hand, stands for itself.
    if (error instanceof URIError) return part;
    throw error;
  }
}

function read(): Address {
  const [path = "", ...search] = location.hash.slice(1).split("?");
  return {
    parts: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(search.join("?"))),
  };
}

const address = sharedState(read());
addEventListener("hashchange", () => address.set(read()));

export const useAddress = address.use;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, String(value)]]));
  return given.length > 0 ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(given)}` : path;
}

/** A link within the dashboard. It keeps the chosen profile unless `query` names another. */
export function href(parts: string[], query: Query = {}): string {
  return withQuery(`#/${parts.map(encodeURIComponent).join("/")}`, { profile: address.get().query.profile, ...query });
}

export function go(to: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  address.set(read());
}

/** Changes some values in the address and keeps the rest. */
export function setQuery(changes: Query, options?: { replace: boolean }): void {
  const { parts, query } = address.get();
  go(href(parts, { ...query, ...changes }), options);
}

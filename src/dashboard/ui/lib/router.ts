import { sharedState } from "./shared-state.ts";

/** Empty values are left out. */
export type Query = Record<string, string | number | null | undefined>;

/** `/inbox/abc?state=parked` has the parts `inbox` and `abc`. */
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
  return {
    parts: location.pathname.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(location.search)),
  };
}

const address = sharedState(read());
addEventListener("popstate", () => address.set(read()));

// Links are plain links, so that they can be copied or opened in a tab. Only a plain click stays in the page.
addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey || event.defaultPrevented);
  if (!link?.getAttribute("href")?.startsWith("/") || link.target || link.hasAttribute("download") || !isPlain) return;
  event.preventDefault();
  go(link.href, { replace: link.href === location.href });
});

export const useAddress = address.use;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, String(value)]]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** A link within the dashboard. It keeps the chosen profile unless `query` names another. */
export function href(parts: string[], query: Query = {}): string {
  return withQuery(`/${parts.map(encodeURIComponent).join("/")}`, { profile: address.get().query.profile, ...query });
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

import type { Home } from "./paths.ts";

export function ledgerOf(home: Home): { path: string } {
  return { path: home.database };
}

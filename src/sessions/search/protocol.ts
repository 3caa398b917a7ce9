import type { Found, Query } from "./types.ts";

/** Without a query it only catches up. */
export interface Request {
  id: number;
  query?: Query;
  patienceMs: number;
}

export type Reply = { id: number; found: Found } | { id: number; error: string } | { share: number };

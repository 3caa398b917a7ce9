import type { Settings } from "../../../home/settings.ts";
import type { Hit, Page } from "../types.ts";
import type { Client } from "./client.ts";

/** One service. Its functions throw `UserError`, and an empty list means that the service found nothing. */
export interface Backend {
  name: string;
  /** It is set up once any of these variables is. */
  needs: readonly string[];
  key?: { variable: string; header: string; prefix?: string };
  /** The variable replaces the usual address. */
  address: { variable: string; usual: string };
  /** Of one search. */
  mostHits: number;
  /** Its key has other uses, so it is tried only when a setting names it. */
  byNameOnly?: true;
  /** The next step, for a status that means something of its own here. */
  hints?: Readonly<Record<number, string>>;
  /** What else in the settings keeps it from working. */
  problem?(settings: Settings): string | undefined;
  /** In place of `web.timeout`. */
  timeout?(settings: Settings): number;
  search(query: string, limit: number, client: Client): Promise<Hit[]>;
  extract?(url: string, client: Client): Promise<Page>;
}

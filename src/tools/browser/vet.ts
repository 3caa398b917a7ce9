import { UserError } from "../../base/errors.ts";
import { type UrlGuard, vetUrl } from "../../base/url-guard.ts";
import type { Verdict } from "./types.ts";

/** The guard's answer as a value, which can pass between processes. */
export async function verdictOn(url: string, guard: UrlGuard): Promise<Verdict> {
  try {
    return { addresses: (await vetUrl(url, guard)).addresses };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    // Only a failed look-up has a cause.
    return { problem: error.message, refused: error.cause === undefined };
  }
}

import { createHmac, randomBytes } from "node:crypto";
import { isSameSecret } from "../base/same-secret.ts";
import { DAY, MINUTE } from "../base/time.ts";

const LIVES = {
  /** A browser's history keeps a copy, which is worthless soon after the link was first opened. */
  printed: { unusedMs: DAY, usedMs: 15 * MINUTE },
  /** On a browser's command line, which other users can read. */
  opened: { unusedMs: 2 * MINUTE, usedMs: 0 },
};

export const newKey = (): string => randomBytes(32).toString("base64url");

const sign = (key: string, claims: string): string =>
  createHmac("sha256", key).update(claims).digest("base64url").slice(0, 27);

/** The token is in the fragment, which a browser sends to no server and puts in no referrer. */
export function makeLink(origin: string, key: string, kind: keyof typeof LIVES = "printed"): string {
  const { unusedMs, usedMs } = LIVES[kind];
  const claims = [Date.now() + unusedMs, usedMs].map((ms) => ms.toString(36)).join(".");
  return `${origin}/#token=${claims}.${sign(key, claims)}`;
}

/** The links of one run of the dashboard. Any process that knows the key can make one. */
export class Links {
  readonly key = newKey();
  readonly #usedUntil = new Map<string, number>();

  redeem(token: string): boolean {
    const [expiry = "", usedMs = ""] = token.split(".");
    const claims = `${expiry}.${usedMs}`;
    if (!isSameSecret(token, `${claims}.${sign(this.key, claims)}`)) return false;
    const usedUntil = this.#usedUntil.get(token);
    if (Date.now() >= Math.min(Number.parseInt(expiry, 36), usedUntil ?? Number.POSITIVE_INFINITY)) return false;
    this.#usedUntil.set(token, usedUntil ?? Date.now() + Number.parseInt(usedMs, 36));
    return true;
  }
}

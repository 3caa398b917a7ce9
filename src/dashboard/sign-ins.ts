import { createHmac } from "node:crypto";
import * as z from "zod";
import { UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import type { Log } from "../base/log.ts";
import { DAY } from "../base/time.ts";
import type { Access } from "../home/dashboard-access.ts";
import { replaceFile } from "../home/edit.ts";
import { newKey } from "./links.ts";

const LONGEST_LIFE = 30 * DAY;
const MOST = 200;

const signIn = z.object({ user: z.string().nullable(), startedAt: z.number(), usedAt: z.number() });
export type SignIn = z.output<typeof signIn>;

/** Holds no cookie, and matches none once the credentials have changed. */
const nameOf = (cookie: string, { login, secret }: Access): string =>
  createHmac("sha256", cookie)
    .update(JSON.stringify([login, secret]))
    .digest("base64url");

/** Who is signed in. It is kept in a file of its own, so that it outlasts a restart and needs no ledger. */
export class SignIns {
  readonly #all: Map<string, SignIn>;

  constructor(
    private readonly path: string,
    private readonly log: Log,
  ) {
    const stored = this.#onDisk(() => parseJsonObject(readText(path) ?? "{}"));
    this.#all = new Map(Object.entries(z.record(z.string(), signIn).safeParse(stored).data ?? {}));
  }

  /** Returns the cookie. */
  begin(user: string | null, access: Access): string {
    const cookie = newKey();
    this.#all.set(nameOf(cookie, access), { user, startedAt: Date.now(), usedAt: Date.now() });
    const byUse = [...this.#all].sort(([, a], [, b]) => b.usedAt - a.usedAt);
    for (const [name] of byUse.slice(MOST)) this.#all.delete(name);
    this.#save();
    return cookie;
  }

  find(cookie: string, access: Access): SignIn | undefined {
    const found = this.#all.get(nameOf(cookie, access));
    const now = Date.now();
    if (!found || now - found.usedAt >= access.idleMs || now - found.startedAt >= LONGEST_LIFE) return undefined;
    if (now - found.usedAt > access.idleMs / 20) {
      found.usedAt = now;
      this.#save();
    }
    return found;
  }

  end(cookie: string, access: Access): void {
    if (this.#all.delete(nameOf(cookie, access))) this.#save();
  }

  #save(): void {
    this.#onDisk(() => replaceFile(this.path, JSON.stringify(Object.fromEntries(this.#all))));
  }

  /** A full disk is just when someone needs to sign in. */
  #onDisk<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.log.warn(`The dashboard's sign-ins and sign-outs will not outlast a restart. ${error.message}`);
      return undefined;
    }
  }
}

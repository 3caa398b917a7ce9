import { sql } from "kysely";
import { prepared } from "../store/prepared.ts";
import type { KeysTable } from "../store/schema.ts";
import type { Db } from "../store/store.ts";
import { insertTurn } from "./insert.ts";
import type { Ledger } from "./ledger.ts";
import { OWED, STILL_OPEN } from "./order.ts";
import { requeue } from "./transitions.ts";
import type { Identity, NewTurn, Turn } from "./types.ts";

export type Acceptance =
  | { kind: "accepted" }
  /** `original` is the first turn as it was found. A parked one has been requeued. */
  | { kind: "duplicate"; original: Turn }
  | { kind: "full" };

const findByKey = prepared(
  ({ profile, source, route, key, now }: Identity & { profile: string; now: number }) => sql<Turn>`
    select turns.* from turn_keys join turns on turns.id = turn_keys.turn_id
    where turn_keys.profile = ${profile} and turn_keys.source = ${source} and turn_keys.route = ${route}
      and key = ${key} and (expires_at > ${now} or ${STILL_OPEN})`,
);
const saveKey = prepared(({ turn_id, expires_at, ...key }: KeysTable, tx) =>
  tx
    .insertInto("turn_keys")
    .values({ ...key, turn_id, expires_at })
    .onConflict((conflict) =>
      conflict.columns(["profile", "source", "route", "key"]).doUpdateSet({ turn_id, expires_at }),
    ),
);

/** The one way into the ledger. */
export class Intake {
  /** Never below the true backlog, so the rows are counted only when the limit is near. */
  #backlogBound = Number.POSITIVE_INFINITY;
  #countAgainAt = 0;

  constructor(
    private readonly ledger: Ledger,
    private readonly maxBacklog: () => number,
  ) {}

  /**
   * Resolves only once the message is on disk.
   * @param settle runs in the same commit, for a message that is new, and returns what to store in its place.
   */
  accept(turn: NewTurn, settle?: (tx: Db) => Promise<NewTurn>): Promise<Acceptance> {
    return this.ledger.store.write(async (tx) => {
      const repeat = await this.#handleRepeat(tx, turn, turn.maxAgeMs);
      if (repeat) return repeat;
      if (!(await this.hasRoom(tx))) return { kind: "full" };
      this.#backlogBound++;
      await insertTurn(tx, this.ledger, settle ? await settle(tx) : turn);
      await keepKey(tx, this.ledger.profile, turn);
      return { kind: "accepted" };
    });
  }

  /** The duplicate check of `accept` alone, for a source that has costly work to do before it can accept. */
  checkRepeat(identity: Identity, maxAgeMs: number): Promise<Acceptance | undefined> {
    return this.ledger.store.write((tx) => this.#handleRepeat(tx, identity, maxAgeMs));
  }

  async #handleRepeat(tx: Db, { source, route, key }: Identity, maxAgeMs: number): Promise<Acceptance | undefined> {
    const [original] = await findByKey(tx, { profile: this.ledger.profile, source, route, key, now: Date.now() });
    if (!original) return undefined;
    if (original.state === "parked") {
      await requeue(tx, original, maxAgeMs, "The sender repeated the delivery.");
      this.ledger.emit("turnsDue", original.kind);
    }
    return { kind: "duplicate", original };
  }

  async hasRoom(db: Db): Promise<boolean> {
    const limit = this.maxBacklog();
    const began = performance.now();
    if (this.#backlogBound >= limit && began >= this.#countAgainAt) {
      const { profile } = this.ledger;
      const { rows } = await sql<{ count: number }>`
        select (select count(*) from turns where profile = ${profile} and finished_at is null)
          + (select count(*) from outbox where profile = ${profile} and state = ${OWED} and part = part_count) as count
        `.execute(db);
      this.#backlogBound = Number(rows[0]?.count);
      // While it is full, counting may take a twentieth of the time.
      if (this.#backlogBound >= limit) this.#countAgainAt = began + 20 * (performance.now() - began);
    }
    return this.#backlogBound < limit;
  }
}

/** Makes the key name this turn. */
export async function keepKey(tx: Db, profile: string, { id, source, route, key, keyLifeMs }: NewTurn): Promise<void> {
  await saveKey(tx, { profile, source, route, key, turn_id: id, expires_at: Date.now() + keyLifeMs });
}

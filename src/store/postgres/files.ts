import { sql } from "kysely";
import type { Store } from "../store.ts";

/** One write's worth, so that a large file keeps no other write waiting. */
const PIECE = 1_000_000;
const PIECES_PER_PURGE = 100;

/** Where a file belongs. */
export interface FilePlace {
  profile: string;
  /** Below the profile's cache folder, as `images/NAME`. */
  name: string;
}

/** Copies of chats' files, for the nodes whose cache folder does not have them. */
export class SharedFiles {
  constructor(private readonly store: Pick<Store, "read" | "write">) {}

  /** @param conversation is that whose turns may need the file. One that a reply sends has none. */
  async save({ profile, name }: FilePlace, bytes: Uint8Array, conversation?: string, at = Date.now()): Promise<void> {
    const pieces = Math.max(1, Math.ceil(bytes.length / PIECE));
    for (let piece = 0; piece < pieces; piece++) {
      const content = bytes.subarray(piece * PIECE, (piece + 1) * PIECE);
      const insert = sql`insert into files values (
        ${profile}, ${name}, ${piece}, ${pieces}, ${conversation ?? null}, ${at}, ${content}) on conflict do nothing`;
      await this.store.write(async (tx) => {
        if (piece === 0) await sql`delete from files where profile = ${profile} and name = ${name}`.execute(tx);
        await insert.execute(tx);
      });
    }
  }

  /** Undefined unless all of it is there. */
  async read({ profile, name }: FilePlace): Promise<Buffer | undefined> {
    const found: Buffer[] = [];
    for (;;) {
      const { rows } = await sql<{ bytes: Buffer; pieces: number }>`
        select bytes, pieces from files
        where profile = ${profile} and name = ${name} and piece = ${found.length}`.execute(this.store.read);
      if (!rows[0]) return undefined;
      if (found.push(rows[0].bytes) === rows[0].pieces) return Buffer.concat(found);
    }
  }

  /** What came with the messages of the turn's conversation, and of those that delegated to it. */
  async listFor(turn: { id: string; profile: string }): Promise<{ name: string; at: number }[]> {
    const { rows } = await sql<{ name: string; at: number }>`
      with recursive line as (
        select parent_id, conversation from turns where id = ${turn.id}
        union select turns.parent_id, turns.conversation from turns join line on turns.id = line.parent_id)
      select name, at from files
      where conversation = any (array(select conversation from line)) and profile = ${turn.profile}
        and piece = pieces - 1`.execute(this.store.read);
    return rows;
  }

  async purge(profile: string, before: number): Promise<void> {
    const some = sql`delete from files where (profile, name, piece) in (
      select profile, name, piece from files where profile = ${profile} and at < ${before} limit ${PIECES_PER_PURGE})
      returning 1`;
    for (let isFull = true; isFull; )
      isFull = (await this.store.write((tx) => some.execute(tx))).rows.length === PIECES_PER_PURGE;
  }
}

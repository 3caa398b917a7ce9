import { statSync } from "node:fs";
import { type Connection, connectReadOnly, isSqliteError } from "../../../base/sqlite.ts";
import { storageError } from "../../../store/sqlite-condition.ts";
import { ERASED, type Erasure } from "../../rows.ts";
import { BATCH_CHARACTERS, BATCH_ROWS, type SourcedRow } from "../documents.ts";
import { type Prepare, preparer } from "./file.ts";

/** Enough of a step to know it again. */
export interface Anchor {
  id: number;
  at: number;
  turn_id: string;
  session: string | null;
}

export type FedRow = SourcedRow & Anchor;

/** The ledger's steps, as the index reads them. A fault here is the ledger's, and never a reason to rebuild. */
export class Feed {
  /** Differs for a ledger that has been replaced. */
  readonly identity: string;
  readonly #db: Connection;
  readonly #prepare: Prepare;

  constructor(private readonly path: string) {
    this.#db = this.#guard(() => connectReadOnly(path));
    this.#prepare = preparer(this.#db);
    this.identity = String(statSync(path).ino);
  }

  lastId(): number {
    return this.#guard(() => Number(this.#prepare("SELECT max(id) AS id FROM steps").all()[0]?.id));
  }

  /** The next batch. */
  after(id: number): FedRow[] {
    const query = `SELECT steps.id, at, turn_id, session, type, source,
        iif(session IS NOT NULL OR type = '${ERASED}', data, '') AS data
      FROM steps LEFT JOIN sessions ON key = session WHERE steps.id > ? ORDER BY steps.id LIMIT ${BATCH_ROWS}`;
    return this.#guard(() => {
      const rows: FedRow[] = [];
      let characters = 0;
      for (const row of this.#prepare(query).iterate(id) as Iterable<FedRow>) {
        rows.push(row);
        characters += row.data.length;
        if (characters > BATCH_CHARACTERS) break;
      }
      return rows;
    });
  }

  /** Whether this ledger has the step, or has deleted it. One that was restored from a backup has neither. */
  knows({ id, at, turn_id, session }: Anchor): boolean {
    return this.#guard(() => {
      const [row] = this.#prepare("SELECT at, turn_id, session FROM steps WHERE id = ?").all(id);
      if (row) return row.at === at && row.turn_id === turn_id && row.session === session;
      const marks = this.#prepare(`SELECT data FROM steps WHERE turn_id = '' AND id > ? AND type = '${ERASED}'`);
      return marks.all(id).some(({ data }) => {
        const erasure: Erasure = JSON.parse(String(data));
        return erasure.session === session || erasure.turns.includes(turn_id);
      });
    });
  }

  #guard<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw isSqliteError(error) ? storageError(this.path, error) : error;
    }
  }
}

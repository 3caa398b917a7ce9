import { rmSync, statSync } from "node:fs";
import { UserError } from "../../../base/errors.ts";
import { waitForLock } from "../../../base/lock.ts";
import { type Connection, connect, isBusy, isDamage, type Statement } from "../../../base/sqlite.ts";
import { SECOND } from "../../../base/time.ts";

/** A file of any other format is built anew. Deleting needs the same tokens again, which depend on Unicode's tables. */
const FORMAT = `2, Unicode ${process.versions.unicode}`;
const LOCK_PATIENCE = 30 * SECOND;

// `tokens` finds messages by their words. `trigrams` finds words by a part of them, which is far smaller and quicker
// than trigrams of all text. With secure-delete, both really drop what is deleted.
const SCHEMA = `
  CREATE TABLE state (format TEXT NOT NULL, value TEXT NOT NULL);
  CREATE TABLE messages (
    id INTEGER PRIMARY KEY, session TEXT NOT NULL, source TEXT NOT NULL, role TEXT NOT NULL, at INTEGER NOT NULL,
    size INTEGER NOT NULL, text TEXT NOT NULL
  );
  CREATE VIRTUAL TABLE tokens USING fts5(text, content = '', columnsize = 0, tokenize = 'ascii');
  CREATE TABLE words (id INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE);
  CREATE VIRTUAL TABLE trigrams USING fts5(
    word, content = words, content_rowid = id, columnsize = 0, detail = none, tokenize = 'trigram case_sensitive 1'
  );
  INSERT INTO tokens (tokens, rank) VALUES ('secure-delete', 1), ('hashsize', 24000000), ('automerge', 8);
  INSERT INTO trigrams (trigrams, rank) VALUES ('secure-delete', 1);
  INSERT INTO state VALUES ('${FORMAT}', '{}');`;

export type Prepare = (sql: string) => Statement;

export function preparer(db: Connection): Prepare {
  const statements = new Map<string, Statement>();
  return (sql) => {
    const statement = statements.get(sql) ?? db.prepare(sql);
    statements.set(sql, statement);
    return statement;
  };
}

/** The index's database. Several processes may use it, and any of them may throw it away. */
export class IndexFile {
  readonly prepare: Prepare;
  readonly #inode: number | undefined;

  private constructor(
    private readonly path: string,
    private readonly db: Connection,
  ) {
    this.prepare = preparer(db);
    this.#inode = inodeOf(path);
  }

  /** A file that is missing, of another format or no database at all gives an empty index. */
  static open(path: string): Promise<IndexFile> {
    return exclusively(path, () => new IndexFile(path, openExisting(path) ?? create(path)));
  }

  close(): void {
    if (this.db.isOpen) this.db.close();
  }

  /** False once it has been deleted or replaced. */
  isCurrent(): boolean {
    return this.db.isOpen && this.#inode !== undefined && inodeOf(this.path) === this.#inode;
  }

  discard(): Promise<void> {
    return exclusively(this.path, () => {
      // Another process may have put a sound one in its place.
      if (this.isCurrent()) remove(this.path);
    });
  }

  /** Undefined when another process is writing. */
  write<T>(work: () => T): T | undefined {
    try {
      this.db.exec("BEGIN IMMEDIATE");
    } catch (error) {
      if (!isBusy(error)) throw error;
      return undefined;
    }
    try {
      const result = work();
      this.db.exec("COMMIT");
      return result;
    } finally {
      this.#end();
    }
  }

  /** Sees one moment throughout. */
  async read<T>(work: () => Promise<T>): Promise<T> {
    this.db.exec("BEGIN");
    return work().finally(() => this.#end());
  }

  /** Empties the WAL, where deleted text would linger. */
  flush(): void {
    this.db.exec("PRAGMA busy_timeout = 2000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 0");
  }

  #end(): void {
    if (this.db.isTransaction) this.db.exec("ROLLBACK");
  }
}

function inodeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.ino;
}

async function exclusively<T>(path: string, work: () => T): Promise<T> {
  const lockFile = path.replace(/\.db$/, ".lock");
  const lock = await waitForLock(lockFile, LOCK_PATIENCE);
  if (!lock) throw new UserError(`Another process holds ${lockFile} and does not let go. Try again.`);
  try {
    return work();
  } finally {
    lock.release();
  }
}

function openExisting(path: string): Connection | undefined {
  if (inodeOf(path) === undefined) return undefined;
  const db = connect(path, LOCK_PATIENCE);
  try {
    if (db.prepare("SELECT format FROM state").all()[0]?.format === FORMAT) return tuned(db);
  } catch (error) {
    if (!isDamage(error)) throw error;
  }
  db.close();
  return undefined;
}

function create(path: string): Connection {
  remove(path);
  const db = connect(path, LOCK_PATIENCE);
  db.exec(`PRAGMA journal_mode = WAL; BEGIN; ${SCHEMA} COMMIT`);
  return tuned(db);
}

function tuned(db: Connection): Connection {
  db.exec(`PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216;
    PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -8000; PRAGMA busy_timeout = 0`);
  return db;
}

function remove(path: string): void {
  for (const suffix of ["", "-wal", "-shm"]) rmSync(path + suffix, { force: true });
}

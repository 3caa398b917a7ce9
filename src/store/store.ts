import type { Kysely } from "kysely";
import type { Cluster } from "./cluster.ts";
import type { Tables } from "./schema.ts";

export type Db = Kysely<Tables>;

export interface Store {
  /** Only on PostgreSQL. */
  readonly cluster?: Cluster;
  /** Sees committed data only. */
  readonly read: Db;
  /**
   * Runs `work` atomically, and settles only once its changes are on disk. `work` may await nothing but `tx`.
   * @throws StorageError when the commit failed. Nothing was written.
   */
  write<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  /** Why the last commit failed, until one that changes something succeeds. */
  readonly fault: string | undefined;
  /** The fault is damage to the file. Every write is then refused, until the file is repaired and opened anew. */
  readonly isDamaged: boolean;
  /** Calls back soon after another process commits. Returns a function that stops it. */
  onOutsideChange(listener: () => void): () => void;
  close(): Promise<void>;
}

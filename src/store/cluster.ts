import type { Lock } from "../base/lock.ts";
import type { Log } from "../base/log.ts";
import type { SharedFiles } from "./postgres/files.ts";
import type { Db } from "./store.ts";

/** What a store on PostgreSQL adds, so that several gateways can share it. */
export interface Cluster {
  /** The database, with no password. */
  readonly address: string;
  /** This process's name among the nodes: its host's, and a few random letters. */
  readonly node: string;
  /** In steady touch with the server for long enough that, after an outage, every live node has renewed its locks and jobs. */
  readonly isSettled: boolean;
  readonly jobs: Jobs;
  readonly files: SharedFiles;
  /** For single statements on tables that are no part of the ledger. They take no write lock, and wake nobody. */
  readonly aside: Db;
  /** Tries for an advisory lock now, and again each second while it is not held. Resolves after the first try. */
  seek(name: string): Promise<SoughtLock>;
  /** Whether any process holds that lock. */
  isLocked(name: string): Promise<boolean>;
  /** Counts one more event and gives 0, or gives the milliseconds until `limit` in `windowMs` leaves room for it. */
  admit(key: string, limit: number, windowMs: number): Promise<number>;
  /** Tells the other processes that are connected now, in order. For what is worthless later. */
  broadcast(topic: string, data: unknown): void;
  /** Returns a function that stops it. */
  onBroadcast(topic: string, listener: (data: unknown) => void): () => void;
  /** Forgets what only bookkeeping needed. */
  prune(): Promise<void>;
}

/** Held by the node that runs a profile's pollers, scheduler and board. */
export const leadLock = (profile: string): string => `lead/${profile}`;

export interface SoughtLock extends Lock {
  /** False as soon as the server may have given it to another, as after a pause or an outage. */
  readonly isHeld: boolean;
}

/** Says "look at this turn" or "look at this part". The ledger decides whether there is anything to do. */
export interface Job {
  id: string;
  /** Above 0 when an earlier holder went away with it. */
  retryCount: number;
  data: { id: string | number; dueAt: number | null };
}

/** A profile has one queue for each kind of turn, and one for its outbox. */
export const queueOf = (profile: string, kind: string): string => `${profile}/${kind}`;

/** Of the jobs for one turn or one lane, only one is out at a time. */
export interface Jobs {
  fetch(queue: string, most: number): Promise<Job[]>;
  /** Returns the ids of those that are still ours. A job that is not renewed goes to another node. */
  renew(queue: string, jobs: readonly Job[]): Promise<string[]>;
  finish(queue: string, jobs: readonly Job[]): Promise<void>;
  giveBack(queue: string, jobs: readonly Job[]): Promise<void>;
  /** Calls back when a commit has added to the queue. Returns a function that stops it. */
  onAdded(queue: string, listener: () => void): () => void;
  /** Takes jobs back from nodes that have gone, until the returned function is called. */
  supervise(log: Log): () => void;
}

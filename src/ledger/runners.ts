import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { type Lock, tryLock } from "../base/lock.ts";
import type { Cluster } from "../store/cluster.ts";
import type { Db, Store } from "../store/store.ts";
import { newTurnId } from "./ids.ts";
import type { Ledger } from "./ledger.ts";
import { OWED } from "./order.ts";
import { park } from "./transitions.ts";

// A terminal chat runs its own turns, with or without a gateway. It holds a lock for as long as it lives.

/** The source of what is typed in a terminal chat, or in the dashboard's. */
export const CHAT_SOURCE = "cli";

const ABANDONED = "The terminal chat ended during this turn. `kerux chat -c` goes on from here.";

const folderOf = (homeDir: string): string => join(homeDir, "run", "chats");

const lockOf = (runner: string): string => `chat/${runner}`;

export async function registerRunner({ cluster }: Store, homeDir: string): Promise<{ runner: string; lock: Lock }> {
  for (;;) {
    const runner = newTurnId();
    if (cluster) return { runner, lock: await cluster.seek(lockOf(runner)) };
    mkdirSync(folderOf(homeDir), { recursive: true, mode: 0o700 });
    const path = join(folderOf(homeDir), `${runner}.lock`);
    const lock = tryLock(path);
    // Another process may have taken the new file for a dead chat's.
    if (lock && existsSync(path)) return { runner, lock };
    lock?.release();
  }
}

/** Ends the turns of chats that are gone, and leaves the messages that they owe to the gateway. */
export async function reapRunners(ledger: Ledger, homeDir: string): Promise<void> {
  const { store, profile } = ledger;
  if (store.cluster) return reapInCluster(ledger, store.cluster);
  const folder = folderOf(homeDir);
  for (const file of existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".lock")) : []) {
    const lock = tryLock(join(folder, file));
    if (!lock) continue;
    try {
      await store.write((tx) => handOver(tx, profile, file.replace(/\.lock$/, "")));
      rmSync(join(folder, file), { force: true });
    } finally {
      lock.release();
    }
    ledger.wakeWorkers();
  }
}

async function reapInCluster(ledger: Ledger, cluster: Cluster): Promise<void> {
  const { store, profile } = ledger;
  if (!cluster.isSettled) return;
  const { rows } = await sql<{ runner: string }>`
    select runner from turns where profile = ${profile} and runner != '' and finished_at is null
    union select runner from outbox where profile = ${profile} and runner > '' and due_at is not null`.execute(
    store.read,
  );
  for (const { runner } of rows) {
    // The server may have stood still since, and the chat not have its lock back yet.
    if ((await cluster.isLocked(lockOf(runner))) || !cluster.isSettled) continue;
    await store.write((tx) => handOver(tx, profile, runner));
    ledger.wakeWorkers();
  }
}

export async function handOver(tx: Db, profile: string, runner: string): Promise<void> {
  const open = tx
    .selectFrom("turns")
    .selectAll()
    .where((eb) => eb.and({ profile, runner }))
    .where("finished_at", "is", null);
  // One at a time, because ending a turn also ends its children.
  for (let turn = await open.executeTakeFirst(); turn; turn = await open.executeTakeFirst()) {
    const again = turn.state === "running" && ({ state: "queued", due_at: Date.now() } as const);
    if (turn.awaited) await park(tx, turn, ABANDONED);
    else
      await tx
        .updateTable("turns")
        .set({ runner: "", ...again })
        .where("id", "=", turn.id)
        .execute();
  }
  await tx
    .updateTable("outbox")
    .set({ runner: "" })
    .where((eb) => eb.and({ profile, runner }))
    .where("state", "=", OWED)
    .execute();
}

/** A chat's turn that was retried is the gateway's. With none running it would hold the conversation, so a chat takes it. */
export async function adoptTurns(tx: Db, { profile, runner }: Ledger, conversation: string): Promise<void> {
  await tx
    .updateTable("turns")
    .set({ runner })
    .where((eb) => eb.and({ profile, conversation, runner: "", source: CHAT_SOURCE, state: "queued" }))
    .execute();
}

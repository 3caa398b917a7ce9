import { UserError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { milliseconds } from "../home/fields.ts";
import type { Settings } from "../home/settings.ts";
import { newTurnId } from "../ledger/ids.ts";
import { insertTurn } from "../ledger/insert.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { plainRequest } from "../ledger/posts.ts";
import type { Target } from "../ledger/types.ts";
import { addEvent, readRuns, readTask } from "./records.ts";
import type { Db, Task } from "./types.ts";

const NEWS = ["completed", "blocked", "gave_up", "archived"];

export async function subscribe(tx: Db, task: Task, profile: string, target: Target): Promise<void> {
  if (task.status === "done" || task.status === "archived")
    throw new UserError(`${task.id} is ${task.status}, so there will be nothing to tell.`);
  await addEvent(tx, task.id, "subscribed", { profile, platform: target.channel });
  const seen_event = tx.selectFrom("task_events").select("id").orderBy("id", "desc").limit(1);
  await tx
    .insertInto("task_subscriptions")
    .values({ profile, task_id: task.id, target: JSON.stringify(target), seen_event })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function unsubscribe(tx: Db, task_id: string, profile: string): Promise<void> {
  await tx
    .deleteFrom("task_subscriptions")
    .where((eb) => eb.and({ profile, task_id }))
    .execute();
}

/** Puts a message in the ledger for each of the profile's chats whose task has ended or been blocked since it last heard. */
export async function tellSubscribers(tx: Db, ledger: Ledger, { config }: Settings): Promise<void> {
  const { profile } = ledger;
  const due = await tx
    .selectFrom("task_subscriptions as subscription")
    .innerJoin("task_events as event", "event.task_id", "subscription.task_id")
    .select(({ fn }) => ["subscription.task_id", "target", fn.max("event.id").as("latest")])
    .where("profile", "=", profile)
    .whereRef("event.id", ">", "seen_event")
    .where("kind", "in", NEWS)
    .groupBy(["subscription.task_id", "target"])
    .execute();
  for (const { task_id, target, latest } of due) {
    const task = await readTask(tx, task_id);
    if (task.status === "done" || task.status === "archived") await unsubscribe(tx, task_id, profile);
    else
      await tx
        .updateTable("task_subscriptions")
        .set({ seen_event: latest })
        .where((eb) => eb.and({ profile, task_id, target }))
        .execute();
    const text = await newsOf(tx, task);
    if (!text) continue;
    await insertTurn(tx, ledger, {
      ...{
        id: newTurnId(),
        source: "kanban",
        route: task.board,
        kind: "deliver_only",
        deliveryId: `${task_id}/${latest}`,
      },
      ...{ conversation: `kanban-news:${task_id}`, maxAgeMs: milliseconds(config.gateway.max_age) },
      ...{ payload: Buffer.from(text), request: plainRequest(text, [JSON.parse(target)]) },
    });
  }
}

/** None when it has been unblocked again meanwhile. */
async function newsOf(db: Db, { id, status, completed_at, details }: Task): Promise<string | undefined> {
  const name = `Task ${id} (${oneLine(details.title, 100)})`;
  if (status === "blocked")
    return `${name} is blocked. ${details.reason ?? ""}\n\nTo let it go on: \`kerux kanban unblock ${id}\``;
  if (completed_at === null) return status === "archived" ? `${name} was archived unfinished.` : undefined;
  const summary = (await readRuns(db, id)).findLast(({ outcome }) => outcome === "completed")?.summary;
  return [...new Set([`${name} is done.`, summary, details.result])].filter(Boolean).join("\n\n");
}

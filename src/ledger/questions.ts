import type { Selectable } from "kysely";
import { formatDuration } from "../base/time.ts";
import type { QuestionsTable } from "../store/schema.ts";
import type { Db, Store } from "../store/store.ts";
import type { TurnJournal } from "./journal.ts";
import { wakeTurn } from "./order.ts";
import { post } from "./posts.ts";
import { appendEvent } from "./steps.ts";
import type { Audience, Turn } from "./types.ts";

export const APPROVAL_CHOICES = ["once", "session", "always", "deny"] as const;

export interface Wording {
  kind: QuestionsTable["kind"];
  /** The question, or why the action needs approval. */
  text: string;
  /** The command, script or change that an approval is for. */
  action?: string | undefined;
  choices: readonly string[];
}

export type Question = Wording & Pick<Selectable<QuestionsTable>, "id" | "turn_id" | "conversation" | "expires_at">;

export interface Asking extends Wording {
  /** Names the one tool call that it is about. Asking again under this name gives the first answer. */
  name: string;
  audience: Audience;
  patienceMs: number;
}

/**
 * The user's answer, or undefined when none came in time.
 * @throws Suspended while the question is open.
 */
export function ask(
  journal: TurnJournal,
  { name, audience, patienceMs, ...wording }: Asking,
): Promise<string | undefined> {
  return journal.obtain<string | undefined>(async (tx, turn) => {
    const id = `${turn.id}-${name}`;
    const now = Date.now();
    const reason = `${wording.kind === "approval" ? "It needs approval" : "It has asked the user"}: ${wording.action ?? wording.text}`;
    const asked = await tx.selectFrom("questions").selectAll().where("id", "=", id).executeTakeFirst();
    if (asked?.closed_at) return { value: asked.answer === null ? undefined : JSON.parse(asked.answer) };
    if (asked && asked.expires_at > now) return { reason, until: asked.expires_at };
    if (asked) {
      await closeQuestion(tx, asked, undefined);
      return { value: undefined };
    }

    const { conversation, targets } = audience;
    const expires_at = now + patienceMs;
    await tx
      .insertInto("questions")
      .values({
        ...{ id, turn_id: turn.id, profile: turn.profile, conversation, kind: wording.kind },
        ...{ content: JSON.stringify(wording), asked_at: now, expires_at },
      })
      .execute();
    await appendEvent(tx, turn.id, "asked", reason);
    const question = { id, choices: [...wording.choices] };
    const text = asMessage(wording, patienceMs);
    if (targets.length > 0)
      await post(tx, journal.ledger, turn, { name: `${name}-${turn.retries}`, text, targets, question });
    return { reason, until: expires_at };
  });
}

/** What the turn has asked under this name, if it has. */
export async function readAsked(db: Db, turnId: string, name: string): Promise<Wording | undefined> {
  const row = await db
    .selectFrom("questions")
    .select("content")
    .where("id", "=", `${turnId}-${name}`)
    .executeTakeFirst();
  return row && JSON.parse(row.content);
}

function asMessage({ kind, text, action = "", choices }: Wording, patienceMs: number): string {
  if (kind === "clarify")
    return [text, choices.map((choice, at) => `${at + 1}. ${choice}`).join("\n")].join("\n\n").trim();
  // Longer than any run of backticks inside, so that the action cannot end its block and pass for our own words.
  const fence = "`".repeat(Math.max(2, ...Array.from(action.matchAll(/`+/g), ([run]) => run.length)) + 1);
  const how = `Answer /approve, /approve session, /approve always or /deny. After ${formatDuration(patienceMs)} it is denied.`;
  return `This needs your approval: ${text}\n\n${fence}\n${action}\n${fence}\n\n${how}`;
}

/** Those that can still be answered, oldest first. */
export async function openQuestions(db: Db, profile: string, conversation?: string): Promise<Question[]> {
  const rows = await db
    .selectFrom("questions")
    .select(["id", "turn_id", "conversation", "expires_at", "content"])
    .where((eb) => eb.and(conversation === undefined ? { profile } : { profile, conversation }))
    .where("closed_at", "is", null)
    .where("expires_at", ">", Date.now())
    .orderBy("asked_at")
    .execute();
  return rows.map(({ content, ...row }) => ({ ...row, ...JSON.parse(content) }));
}

/** The operator's answer, in the user's place. False when the turn is not waiting for an approval. */
export function answerApproval(store: Store, { id, profile }: Turn, answer: string): Promise<boolean> {
  return store.write(async (tx) => {
    const question = (await openQuestions(tx, profile)).find(
      ({ turn_id, kind }) => turn_id === id && kind === "approval",
    );
    if (question) await closeQuestion(tx, question, answer);
    return question !== undefined;
  });
}

/** Records the answer, or that there will be none, and wakes the turn. */
export async function closeQuestion(
  tx: Db,
  { id, turn_id }: Pick<Question, "id" | "turn_id">,
  answer: string | undefined,
): Promise<void> {
  await tx
    .updateTable("questions")
    .set({ answer: JSON.stringify(answer) ?? null, closed_at: Date.now() })
    .where("id", "=", id)
    .execute();
  await appendEvent(tx, turn_id, "decided", answer ?? "No answer came.");
  await wakeTurn(tx, turn_id);
}

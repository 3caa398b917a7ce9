import { sql } from "kysely";
import { type AgentStep, isAgentStep, type Step } from "../base/steps.ts";
import { fromStepRow } from "../store/steps.ts";
import type { Db } from "../store/store.ts";
import { joinRetried } from "./retried.ts";
import { ARCHIVED } from "./rows.ts";

/**
 * The steps that the session's history follows from: those from its last summary on, without one turn's own.
 * @param withImages also reads the prompts' images, which are large.
 */
export async function readHistory(
  db: Db,
  key: string,
  exceptTurn: string | null = null,
  withImages = false,
): Promise<AgentStep[]> {
  const { rows } = await sql<{ turn_id: string; at: number; type: string; data: string; setup?: string | null }>`
    select turn_id, at, type, data ${sql.raw(withImages ? ", setup" : "")} from steps
    where session = ${key} and type != ${ARCHIVED} and id >= (
      select coalesce(max(id), 0) from steps
      where session = ${key} and type = 'summary' and turn_id is distinct from ${exceptTurn}
    ) order by id`.execute(db);
  const stored = rows.flatMap((row) => {
    const step: Step = fromStepRow(row);
    return isAgentStep(step) ? [{ turn: row.turn_id, step }] : [];
  });
  return joinRetried(stored, exceptTurn);
}

/** The system prompt of the session's last turn. */
export async function readSystemPrompt(db: Db, key: string, exceptTurn: string): Promise<string | undefined> {
  const row = await db
    .selectFrom("steps")
    .selectAll()
    .where((eb) => eb.and({ session: key, type: "prompt" }))
    .where("turn_id", "!=", exceptTurn)
    .orderBy("id", "desc")
    .limit(1)
    .executeTakeFirst();
  const step = row && fromStepRow(row);
  return step?.type === "prompt" ? step.system : undefined;
}

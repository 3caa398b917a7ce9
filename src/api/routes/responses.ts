import { Hono } from "hono";
import * as z from "zod";
import { isMapping } from "../../base/records.ts";
import { readFlag } from "../../home/fields.ts";
import { readRequest, saveRequest } from "../../ledger/requests.ts";
import { anyFlag, readBody, readHeader, sessionId, shortText } from "../body.ts";
import { chained, readChained } from "../chained.ts";
import { invalid } from "../errors.ts";
import type { Place } from "../places.ts";
import { eventsOf, readResponse } from "../response.ts";
import { awaitAnswer, findRun, type Notes, type Run, stopRun } from "../run.ts";
import { streamRun } from "../stream.ts";
import { submit } from "../submit.ts";
import type { ApiEnv, Call } from "../types.ts";

const request = chained.extend({
  conversation: z.preprocess((value) => (isMapping(value) ? value.id : value), shortText).optional(),
  store: anyFlag,
  stream: anyFlag,
  background: anyFlag,
});

export const responses = new Hono<ApiEnv>()
  .post("/v1/responses", async (c) => {
    const body = await readBody(c, request);
    const { conversation, previous_response_id: previous, model, store = true, background = false } = body;
    if (conversation && previous)
      throw invalid("conversation", "Cannot use both 'conversation' and 'previous_response_id'");
    if (background && !store) throw invalid("store", "A background response must be stored, or nobody could read it.");
    const id = readHeader(c, "X-Hermes-Session-Id", sessionId);
    const inSession: Place | undefined = id && !previous ? { kind: "session", id } : undefined;
    const named: Place | undefined = conversation
      ? { kind: "conversation", name: conversation, aside: !store }
      : inSession;
    const run = await submit(c, {
      ...{ route: "responses", model, ...readChained(body, named) },
      notes: {
        ...(previous && { previous }),
        ...(conversation && { conversation }),
        ...(!store && { unlisted: "yes" }),
      },
    });
    if (body.stream) return streamRun(c, run, eventsOf(run), background);
    if (!background) await awaitAnswer(c, run);
    return c.json(await readResponse(c.var.profile, run));
  })
  .get("/v1/responses/:id", async (c) => {
    const run = await responseAt(c);
    if (readFlag(c.req.query("stream"))) return streamRun(c, run, eventsOf(run), true);
    return c.json(await readResponse(c.var.profile, run));
  })
  .post("/v1/responses/:id/cancel", async (c) => {
    const run = await responseAt(c);
    await stopRun(c.var.profile, run);
    return c.json(await readResponse(c.var.profile, run));
  })
  .delete("/v1/responses/:id", async (c) => {
    const { id, turn, notes } = await responseAt(c);
    await c.var.profile.ledger.store.write(async (tx) => {
      const origin: Notes = { ...notes, unlisted: "yes" };
      await saveRequest(tx, turn.id, { ...(await readRequest(tx, turn.id)), origin });
    });
    return c.json({ id, object: "response", deleted: true });
  });

function responseAt({ req, var: { profile } }: Call): Promise<Run> {
  return findRun(profile.ledger.store.read, profile.name, req.param("id") ?? "", "responses");
}

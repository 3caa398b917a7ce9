import { streamSSE } from "hono/streaming";
import { messageOf, UserError } from "../../base/errors.ts";
import { type Call, HttpError } from "../context.ts";

/** Sends each update as an event. A fault ends the stream with `{error}`, since a browser hides a stream's status. */
export function streamUpdates(c: Call, updates: AsyncIterable<object>): Response {
  return streamSSE(c, async (stream) => {
    const send = (update: object): Promise<void> => stream.writeSSE({ data: JSON.stringify(update) });
    try {
      for await (const update of updates) await send(update);
    } catch (error) {
      if (!(error instanceof UserError || error instanceof HttpError))
        c.var.site.log.error(`The dashboard could not follow ${c.req.path}`, error);
      await send({ error: c.var.mask(messageOf(error)) });
    }
  });
}

import { UserError } from "../../base/errors.ts";
import type { Mapping } from "../../base/records.ts";
import { oneLine, plural } from "../../base/text.ts";
import type { ToolContext } from "../types.ts";
import { Client } from "./backends/client.ts";
import { choicesFor, firstToAnswer } from "./choose.ts";
import { holdsSecret } from "./guard.ts";
import { AS_DATA } from "./types.ts";

const LONGEST = { title: 300, description: 1000 };

/** @throws UserError when no back end answers. */
export async function search(
  query: string,
  limit: number,
  context: Pick<ToolContext, "settings" | "log" | "signal">,
): Promise<Mapping> {
  const { settings, signal } = context;
  if (holdsSecret(query, settings))
    throw new UserError("The query holds one of this profile's secrets, so it is not sent.");

  const { answer, credit } = await firstToAnswer(choicesFor("search", settings), context, async ({ name, backend }) => {
    if (!backend) throw new Error(`The choice ${name} has neither a back end nor a problem.`);
    const hits = await backend.search(query, Math.min(limit, backend.mostHits), new Client(backend, settings, signal));
    return { hits, most: backend.mostHits };
  });

  // Masked before the cut, which could leave half of a secret.
  const line = (text: string | null | undefined, longest: number): string =>
    oneLine(settings.mask(text ?? ""), longest);
  const web = answer.hits
    .filter(({ url }, at, hits) => hits.findIndex((hit) => hit.url === url) === at)
    .slice(0, limit)
    .map(({ title, url, description }, at) => ({
      title: line(title, LONGEST.title),
      url,
      description: line(description, LONGEST.description),
      position: at + 1,
    }));
  const isCapped = web.length < limit && answer.hits.length >= answer.most;
  const note = `${credit.backend} gives about ${plural(answer.most, "result")} for a query at most.`;
  return { success: true, ...credit, ...(isCapped && { note }), notice: AS_DATA, data: { web } };
}

import * as z from "zod";
import { UserError } from "../../../base/errors.ts";
import type { Backend } from "./types.ts";

const words = z.string().nullish();
const found = z.object({
  results: z.array(z.object({ url: words, title: words, content: words, score: z.number().nullish() })),
  /** Each is a name and a reason. */
  unresponsive_engines: z.array(z.unknown()).nullish(),
});

export const searxng: Backend = {
  name: "searxng",
  needs: ["SEARXNG_URL"],
  address: { variable: "SEARXNG_URL", usual: "" },
  mostHits: 100,
  hints: { 403: "SearXNG answers so until its settings.yml lists json under search.formats." },
  async search(query, _limit, client) {
    const path = `/search?${new URLSearchParams({ q: query, format: "json", pageno: "1" })}`;
    const { results, unresponsive_engines } = await client.json(found, path);
    const silent = unresponsive_engines?.map((engine) => [engine].flat().join(": ")).join("; ");
    if (results.length === 0 && silent) throw new UserError(`It found nothing while these engines failed: ${silent}.`);
    return results
      .sort((a, b) => (b.score ?? 0) - (a.score ?? 0))
      .flatMap(({ url, title, content }) => (url ? [{ url, title, description: content }] : []));
  },
};

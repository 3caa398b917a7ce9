import * as z from "zod";
import { UserError } from "../../../base/errors.ts";
import type { Backend } from "./types.ts";

const words = z.string().nullish();
const found = z.object({
  results: z.array(z.object({ url: z.string(), title: words, highlights: z.array(z.string()).nullish() })),
});
const read = z.object({
  results: z.array(z.object({ url: words, title: words, text: words })),
  statuses: z.array(z.object({ error: z.object({ tag: words }).nullish() })).nullish(),
});

export const exa: Backend = {
  name: "exa",
  needs: ["EXA_API_KEY"],
  key: { variable: "EXA_API_KEY", header: "x-api-key" },
  address: { variable: "EXA_BASE_URL", usual: "https://api.exa.ai" },
  mostHits: 100,
  async search(query, limit, client) {
    const request = { query, numResults: limit, contents: { highlights: true } };
    const { results } = await client.json(found, "/search", request);
    return results.map(({ url, title, highlights }) => ({ url, title, description: highlights?.join(" … ") }));
  },
  async extract(url, client) {
    const { results, statuses } = await client.json(read, "/contents", { urls: [url], text: true });
    const [page] = results;
    if (!page) throw new UserError(`It could not read the page: ${statuses?.[0]?.error?.tag ?? "no reason given"}`);
    return { url: page.url, title: page.title, content: page.text ?? "" };
  },
};

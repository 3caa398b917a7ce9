import * as z from "zod";
import { UserError } from "../../../base/errors.ts";
import type { Backend } from "./types.ts";

const words = z.string().nullish();
const found = z.object({ results: z.array(z.object({ url: z.string(), title: words, content: words })) });
const read = z.object({
  results: z.array(z.object({ url: words, title: words, raw_content: words })),
  failed_results: z.array(z.object({ error: words })).nullish(),
});

export const tavily: Backend = {
  name: "tavily",
  needs: ["TAVILY_API_KEY"],
  key: { variable: "TAVILY_API_KEY", header: "authorization", prefix: "Bearer " },
  address: { variable: "TAVILY_BASE_URL", usual: "https://api.tavily.com" },
  mostHits: 20,
  async search(query, limit, client) {
    const { results } = await client.json(found, "/search", { query, max_results: limit });
    return results.map(({ url, title, content }) => ({ url, title, description: content }));
  },
  async extract(url, client) {
    const { results, failed_results } = await client.json(read, "/extract", { urls: [url] });
    const [page] = results;
    if (!page) throw new UserError(`It could not read the page: ${failed_results?.[0]?.error ?? "no reason given"}`);
    return { url: page.url, title: page.title, content: page.raw_content ?? "" };
  },
};

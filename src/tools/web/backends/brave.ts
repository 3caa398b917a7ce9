import * as z from "zod";
import type { Backend } from "./types.ts";

const words = z.string().nullish();
// `web` is left out when nothing was found.
const found = z.object({
  type: z.literal("search"),
  web: z.object({ results: z.array(z.object({ url: z.string(), title: words, description: words })) }).nullish(),
});

export const brave: Backend = {
  name: "brave-free",
  needs: ["BRAVE_SEARCH_API_KEY"],
  key: { variable: "BRAVE_SEARCH_API_KEY", header: "x-subscription-token" },
  address: { variable: "BRAVE_SEARCH_BASE_URL", usual: "https://api.search.brave.com" },
  mostHits: 20,
  hints: { 422: "Check BRAVE_SEARCH_API_KEY, and that the query has at most 400 characters and 50 words." },
  async search(query, limit, client) {
    const wish = new URLSearchParams({ q: query, count: String(limit), text_decorations: "false" });
    return (await client.json(found, `/res/v1/web/search?${wish}`)).web?.results ?? [];
  },
};

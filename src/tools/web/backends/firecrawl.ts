import * as z from "zod";
import { UserError } from "../../../base/errors.ts";
import type { Backend } from "./types.ts";

const words = z.string().nullish();
const found = z.object({
  success: z.literal(true),
  data: z.object({ web: z.array(z.object({ url: z.string(), title: words, description: words })).nullish() }),
});
const read = z.object({
  success: z.literal(true),
  data: z.object({
    markdown: words,
    metadata: z
      .object({ url: words, title: z.union([words, z.array(z.string())]), statusCode: z.number().nullish() })
      .nullish(),
  }),
});

export const firecrawl: Backend = {
  name: "firecrawl",
  // One's own server may need no key.
  needs: ["FIRECRAWL_API_KEY", "FIRECRAWL_API_URL"],
  key: { variable: "FIRECRAWL_API_KEY", header: "authorization", prefix: "Bearer " },
  address: { variable: "FIRECRAWL_API_URL", usual: "https://api.firecrawl.dev" },
  mostHits: 100,
  async search(query, limit, client) {
    return (await client.json(found, "/v2/search", { query, limit })).data.web ?? [];
  },
  async extract(url, client) {
    const { markdown, metadata } = (await client.json(read, "/v2/scrape", { url, formats: ["markdown"] })).data;
    // It counts an error page as a success.
    const status = metadata?.statusCode ?? 200;
    if (status >= 400) throw new UserError(`It could not read the page: HTTP ${status}`);
    return { url: metadata?.url, title: [metadata?.title].flat()[0], content: markdown ?? "" };
  },
};

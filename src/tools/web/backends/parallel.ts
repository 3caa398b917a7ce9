import * as z from "zod";
import { UserError } from "../../../base/errors.ts";
import type { Settings } from "../../../home/settings.ts";
import { variable } from "./setup.ts";
import type { Backend } from "./types.ts";

/** Hermes users have the names of the beta API, which are the first two. */
const MODES = new Map([
  ["agentic", "advanced"],
  ["one-shot", "basic"],
  ...["turbo", "fast", "basic", "advanced"].map((mode): [string, string] => [mode, mode]),
]);

const modeOf = (settings: Settings): string | undefined =>
  MODES.get(variable(settings, "PARALLEL_SEARCH_MODE").toLowerCase() || "advanced");

const words = z.string().nullish();
const found = z.object({
  results: z.array(z.object({ url: z.string(), title: words, excerpts: z.array(z.string()).nullish() })),
});
const read = z.object({
  results: z.array(z.object({ url: words, title: words, full_content: words })),
  errors: z.array(z.object({ error_type: words, http_status_code: z.number().nullish() })).nullish(),
});

export const parallel: Backend = {
  name: "parallel",
  needs: ["PARALLEL_API_KEY"],
  key: { variable: "PARALLEL_API_KEY", header: "x-api-key" },
  address: { variable: "PARALLEL_BASE_URL", usual: "https://api.parallel.ai" },
  mostHits: 20,
  problem: (settings) =>
    modeOf(settings) ? undefined : `PARALLEL_SEARCH_MODE must be one of ${[...MODES.keys()].join(", ")}.`,
  async search(query, limit, client) {
    const mode = modeOf(client.settings);
    const request = { search_queries: [query], mode, advanced_settings: { max_results: limit } };
    const { results } = await client.json(found, "/v1/search", request);
    return results.map(({ url, title, excerpts }) => ({ url, title, description: excerpts?.join(" … ") }));
  },
  async extract(url, client) {
    const request = { urls: [url], advanced_settings: { full_content: true } };
    const { results, errors } = await client.json(read, "/v1/extract", request);
    const [page] = results;
    if (page) return { url: page.url, title: page.title, content: page.full_content ?? "" };
    const { error_type, http_status_code: status } = errors?.[0] ?? {};
    const why = `${error_type ?? "no reason given"}${status ? ` (HTTP ${status})` : ""}`;
    throw new UserError(`It could not read the page: ${why}`);
  },
};

import * as z from "zod";
import { UserError } from "../../../base/errors.ts";
import { parseJsonObject } from "../../../base/json.ts";
import type { Backend } from "./types.ts";

const MOST_DOMAINS = 5;

const brief = (limit: number): string =>
  `You are a search engine, and the user's message is the query. Search the web for it, and list the ${limit} best pages that you really found, or fewer. Answer with this JSON and nothing else: {"results": [{"title": "…", "url": "…", "description": "…"}]}`;

const words = z.string().nullish();
const part = z.object({ text: words, annotations: z.array(z.object({ url: words })).nullish() });
const response = z.object({
  error: z.null().optional(),
  output: z.array(z.object({ type: z.string(), content: z.array(part).nullish() })),
});
const list = z.object({ results: z.array(z.object({ url: z.string(), title: words, description: words })) });

/** A model searches, and writes the list. */
export const xai: Backend = {
  name: "xai",
  needs: ["XAI_API_KEY"],
  key: { variable: "XAI_API_KEY", header: "authorization", prefix: "Bearer " },
  address: { variable: "XAI_BASE_URL", usual: "https://api.x.ai/v1" },
  mostHits: 100,
  byNameOnly: true,
  hints: { 400: "Check XAI_API_KEY and web.xai.model." },
  timeout: ({ config }) => config.web.xai.timeout,
  problem({ config }) {
    const counts = [config.web.xai.allowed_domains.length, config.web.xai.excluded_domains.length];
    if (Math.min(...counts) === 0 && Math.max(...counts) <= MOST_DOMAINS) return undefined;
    return `xAI takes web.xai.allowed_domains or web.xai.excluded_domains, not both, and at most ${MOST_DOMAINS} domains.`;
  },
  async search(query, limit, client) {
    const { model, allowed_domains, excluded_domains } = client.settings.config.web.xai;
    const filters =
      allowed_domains.length > 0 ? { allowed_domains } : excluded_domains.length > 0 && { excluded_domains };
    const { output } = await client.json(response, "/responses", {
      model,
      input: [
        { role: "system", content: brief(limit) },
        { role: "user", content: query },
      ],
      tools: [{ type: "web_search", ...(filters && { filters }) }],
      include: ["no_inline_citations"],
      store: false,
    });
    const parts = output.findLast(({ type }) => type === "message")?.content ?? [];
    const text = parts.map((each) => each.text ?? "").join("");
    const written = list.safeParse(parseJsonObject(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1)));
    if (written.success) return written.data.results;
    const cited = parts.flatMap(({ annotations }) => annotations ?? []).flatMap(({ url }) => (url ? [{ url }] : []));
    if (cited.length > 0) return cited;
    throw new UserError(`The model ${model} gave neither a list of results nor citations.`);
  },
};

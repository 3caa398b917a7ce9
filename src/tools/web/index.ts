import * as z from "zod";
import { defineTool } from "../define.ts";
import type { ToolDefinition } from "../types.ts";
import { MOST_URLS } from "./types.ts";

// Every default turn loads this file, so the work is imported only when a tool runs.

export const tools: readonly ToolDefinition[] = [
  defineTool({
    name: "web_search",
    safeToRepeat: true,
    description: "Search the web. It gives titles, URLs and short descriptions. Read a page with web_extract.",
    args: z.object({
      query: z.string().trim().min(1, "it is empty").max(2000),
      limit: z.int().min(1).max(100).default(5).describe("How many results you want."),
    }),
    run: async ({ query, limit }, context) => (await import("./search.ts")).search(query, limit, context),
  }),
  defineTool({
    name: "web_extract",
    safeToRepeat: true,
    description:
      "Read web pages, PDFs, JSON or text by URL. Pages come as Markdown. Of a long text you get the start and the end, and the path of a file that holds all of it.",
    args: z.object({
      urls: z
        .preprocess((urls) => (typeof urls === "string" ? [urls] : urls), z.array(z.string().trim()).min(1).max(100))
        .describe(`Up to ${MOST_URLS} http(s) URLs.`),
      char_limit: z.int().min(1).max(500_000).optional().describe("Characters for each page. Usually 15,000."),
    }),
    run: async ({ urls, char_limit }, context) => (await import("./extract.ts")).extract(urls, char_limit, context),
  }),
];

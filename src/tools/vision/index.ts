import * as z from "zod";
import { defineTool } from "../define.ts";
import type { ToolDefinition } from "../types.ts";
import { loadImage } from "./image.ts";
import { lookAt } from "./look.ts";

export const tools: readonly ToolDefinition[] = [
  defineTool({
    name: "vision_analyze",
    safeToRepeat: true,
    description: "Ask a question about a PNG, JPEG, GIF or WebP image that you have not been shown.",
    args: z.object({
      image_url: z.string().trim().min(1).describe("An http(s) URL, a data URL, or the path of a local file."),
      question: z.string().describe("What you want to know about it."),
    }),
    async run({ image_url, question }, context) {
      return { success: true, analysis: await lookAt(await loadImage(image_url, context), question, context) };
    },
  }),
];

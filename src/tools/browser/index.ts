import * as z from "zod";
import type { Mapping } from "../../base/records.ts";
import type { Settings } from "../../home/settings.ts";
import { defineTool } from "../define.ts";
import type { ToolContext, ToolDefinition } from "../types.ts";
import type { Wishes } from "./call.ts";
import { describeObstacles, recentMode } from "./mode.ts";
import type { Action } from "./types.ts";

// Most turns are offered these tools and call none, so all that does the work is loaded by a call.
async function perform(context: ToolContext, action: Action, wishes: Wishes = {}): Promise<Mapping> {
  return (await import("./call.ts")).perform(context, action, wishes);
}

function unavailable(settings: Settings): string | undefined {
  const mode = recentMode(settings);
  return Array.isArray(mode) ? describeObstacles(mode) : undefined;
}

/** Calls share one page, so their order matters. */
const LOOKS = { safeToRepeat: true, alone: true, unavailable };
const ACTS = { safeToRepeat: false, unavailable };

const ref = z
  .string()
  .describe("From the latest snapshot, such as @e5.")
  .transform((written) => written.trim().replace(/^\[?(?:ref=)?@?e?(\d+)\]?$/, "e$1"))
  .refine((name) => /^e\d+$/.test(name), "expected a ref from a snapshot, such as @e5");

export const tools: readonly ToolDefinition[] = [
  defineTool({
    ...LOOKS,
    name: "browser_navigate",
    description:
      "Open a URL in this conversation's browser, and get a snapshot with refs such as @e5 to click and type into. For pages that need scripts or interaction: web_extract is quicker for reading.",
    args: z.object({ url: z.string().trim().min(1) }),
    run: ({ url }, context) => perform(context, { verb: "navigate", url: withScheme(url) }),
  }),
  defineTool({
    ...LOOKS,
    name: "browser_snapshot",
    description: "The open page as an accessibility tree with refs. Of a long page, only controls and headings.",
    args: z.object({
      full: z.boolean().default(false).describe("Include all text, however long the page."),
      offset: z.int().min(0).default(0).describe("Where to go on after a cut."),
    }),
    run: (wishes, context) => perform(context, { verb: "snapshot" }, wishes),
  }),
  defineTool({
    ...ACTS,
    name: "browser_click",
    description: "Click an element.",
    args: z.object({ ref }),
    run: (args, context) => perform(context, { verb: "click", ...args }),
  }),
  defineTool({
    ...ACTS,
    name: "browser_type",
    description: "Replace the text of a field. In a drop-down list, choose the option with this text.",
    args: z.object({ ref, text: z.string() }),
    run: (args, context) => perform(context, { verb: "type", ...args }),
  }),
  defineTool({
    ...LOOKS,
    name: "browser_scroll",
    description: "Scroll the page by most of a screen.",
    args: z.object({ direction: z.enum(["up", "down"]) }),
    run: (args, context) => perform(context, { verb: "scroll", ...args }),
  }),
  defineTool({
    ...ACTS,
    name: "browser_back",
    description: "Go to the previous page. A new tab with no history is closed.",
    args: z.object({}),
    run: (_, context) => perform(context, { verb: "back" }),
  }),
  defineTool({
    ...ACTS,
    name: "browser_press",
    description: "Press a key, such as Enter, Tab, Escape, ArrowDown or Control+a.",
    args: z.object({ key: z.string().min(1) }),
    run: (args, context) => perform(context, { verb: "press", ...args }),
  }),
  defineTool({
    ...LOOKS,
    name: "browser_get_images",
    description: "List the page's images, with their URLs and descriptions.",
    args: z.object({}),
    run: (_, context) => perform(context, { verb: "images" }),
  }),
  defineTool({
    ...LOOKS,
    name: "browser_vision",
    description: "Take a screenshot of what is in view, and ask a question about it. Also gives the file's path.",
    args: z.object({
      question: z.string(),
      annotate: z.boolean().default(false).describe("Label the controls with their refs."),
    }),
    run: ({ question, annotate }, context) => perform(context, { verb: "screenshot", annotate }, { question }),
  }),
  defineTool({
    ...ACTS,
    name: "browser_console",
    description: "Read the page's console messages and errors, or run JavaScript in it and get the value.",
    args: z.object({
      clear: z.boolean().default(false).describe("Forget the messages afterwards."),
      expression: z.string().optional(),
    }),
    run: ({ clear, expression }, context) =>
      perform(context, expression?.trim() ? { verb: "evaluate", expression, clear } : { verb: "console", clear }),
  }),
  defineTool({
    ...ACTS,
    unavailable: unavailableInCamofox,
    name: "browser_cdp",
    description:
      "Send a Chrome DevTools Protocol command to the page, for what the other tools cannot do. Target.getTargets lists this conversation's tabs, and Target.activateTarget switches.",
    args: z.object({
      method: z.string().trim().describe("Such as Network.getCookies."),
      params: z.looseObject({}).default({}),
      target_id: z.string().optional().describe("A tab other than the current one."),
      frame_id: z.string().optional().describe("A frame from another site, as Target.getTargets lists it."),
      timeout: z.number().positive().max(300).default(30).describe("In seconds."),
    }),
    run: ({ method, params, target_id, frame_id, timeout }, context) =>
      perform(context, { verb: "cdp", method, params, target: target_id, frame: frame_id }, { timeout }),
  }),
  defineTool({
    ...ACTS,
    unavailable: unavailableInCamofox,
    name: "browser_dialog",
    description: "Answer the alert, confirm or prompt that a result reported as pending_dialog.",
    args: z.object({
      action: z.enum(["accept", "dismiss"]),
      prompt_text: z.string().optional(),
      dialog_id: z.string().optional(),
    }),
    run: ({ action, prompt_text, dialog_id }, context) =>
      perform(context, { verb: "dialog", accept: action === "accept", text: prompt_text, id: dialog_id }),
  }),
];

function unavailableInCamofox(settings: Settings): string | undefined {
  const mode = recentMode(settings);
  return !Array.isArray(mode) && mode.kind === "camofox" ? "Camofox has no such feature." : unavailable(settings);
}

/** As an address bar takes `example.com` or `localhost:3000`. */
function withScheme(url: string): string {
  if (/^[a-z][a-z\d+.-]*:(?!\d+([/?#]|$))|^[/~.]/i.test(url)) return url;
  return `${/^(localhost|[\d.]+|\[.*\])([:/?#]|$)/i.test(url) ? "http" : "https"}://${url}`;
}

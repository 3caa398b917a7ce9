import * as z from "zod";
import { UserError } from "../../base/errors.ts";
import { asMapping, type Mapping, valueAt } from "../../base/records.ts";
import { didYouMean, oneLine } from "../../base/text.ts";
import type { Settings } from "../../home/settings.ts";
import { defineTool, loosen } from "../define.ts";
import type { ToolDefinition } from "../types.ts";
import { allPages, type Connection } from "./connection.ts";
import { entriesOf, type OpenEntry } from "./entries.ts";
import { MAX_DESCRIPTION } from "./limits.ts";
import { namer } from "./names.ts";
import { showCall, showData, showPrompt, showResource } from "./results.ts";
import { toArguments } from "./schema.ts";

export type Ask = (method: string, params: Mapping, signal: AbortSignal) => Promise<Mapping>;

/** A server's tools, as its entry lets the model have them. */
export interface Toolbox {
  tools: ToolDefinition[];
  /** By the server's own names, with the reasons. */
  leftOut: Map<string, string>;
  warnings: string[];
}

const METHOD_NOT_FOUND = -32601;

export function buildToolbox(entry: OpenEntry, connection: Connection, settings: Settings, ask: Ask): Toolbox {
  const { include, exclude, resources, prompts } = entry.config.tools;
  const servers = entriesOf(settings).map(({ name }) => name);
  const nameOf = namer(entry.name, servers);
  const listed = new Map(
    connection.tools.flatMap((tool) => (typeof tool.name === "string" ? [[tool.name, tool]] : [])),
  );
  // Sorted, so that no name and no cached prompt depends on the server's order. `a_b` keeps its name against `a-b`.
  const natives = [...listed.keys()].sort().reverse();
  const named = natives.map((native) => ({ native, name: nameOf(native), tool: listed.get(native) ?? {} })).reverse();

  const whyNot = (native: string, tool: Mapping): string | undefined => {
    if (include.length > 0 && !include.includes(native)) return "It is not in tools.include.";
    if (include.length === 0 && exclude.includes(native)) return "It is in tools.exclude.";
    const isTask = valueAt(tool, ["execution", "taskSupport"]) === "required";
    return isTask ? "It runs only as an MCP task, which Kerux does not support yet." : undefined;
  };
  const box: Toolbox = { tools: [], leftOut: new Map(), warnings: [] };
  for (const { native, name, tool } of named) {
    const reason = whyNot(native, tool);
    if (reason) box.leftOut.set(native, reason);
    else box.tools.push(serverTool(name, native, tool, entry, ask));
  }
  if (resources && connection.offers("resources")) box.tools.push(...resourceTools(entry.name, nameOf, ask));
  if (prompts && connection.offers("prompts")) box.tools.push(...promptTools(entry.name, nameOf, ask));
  for (const tool of box.tools) {
    const description = settings.mask(tool.description);
    tool.description = description.length > MAX_DESCRIPTION ? oneLine(description, MAX_DESCRIPTION) : description;
    tool.alone = !entry.config.supports_parallel_tool_calls;
  }

  const [key, list] = include.length > 0 ? ["include", include] : ["exclude", exclude];
  for (const name of list.filter((each) => !listed.has(each)))
    box.warnings.push(
      `mcp_servers.${entry.name}.tools.${key}: the server has no tool "${name}".${didYouMean(name, natives)}`,
    );
  return box;
}

function serverTool(name: string, native: string, tool: Mapping, entry: OpenEntry, ask: Ask): ToolDefinition {
  const { parameters, renamed } = toArguments(tool.inputSchema);
  const { readOnlyHint, idempotentHint } = asMapping(tool.annotations);
  const [description = `The tool ${native} of the MCP server ${entry.name}.`] = [tool.description, tool.title].filter(
    (text): text is string => typeof text === "string" && text.trim() !== "",
  );
  return {
    name,
    description,
    parameters,
    safeToRepeat: readOnlyHint === true || idempotentHint === true,
    async run(given, { settings, signal }) {
      // Where the schema allows a null, it may mean "clear this", and is passed on.
      const nulls = Object.entries(given).filter(
        ([key, value]) => value === null && !valueAt(parameters, ["properties", key, "type"]),
      );
      const all = [...Object.entries(loosen(given, parameters)), ...nulls];
      const args = Object.fromEntries(all.map(([key, value]) => [renamed.get(key) ?? key, value]));
      return showCall(await ask("tools/call", { name: native, arguments: args }, signal), settings);
    },
  };
}

function resourceTools(server: string, nameOf: (tool: string) => string, ask: Ask): ToolDefinition[] {
  return [
    defineTool({
      name: nameOf("list_resources"),
      safeToRepeat: true,
      description: `List the resources of the MCP server ${server}, and its templates for further URIs.`,
      args: z.object({}),
      async run(_, { settings, signal }) {
        const resources = await allPages("resources", (page) => ask("resources/list", page, signal));
        const templates = await allPages("resourceTemplates", (page) =>
          ask("resources/templates/list", page, signal).catch((error: unknown) => {
            // Many servers that have resources have no templates, nor the method that lists them.
            if (error instanceof UserError && asMapping(error.cause).code === METHOD_NOT_FOUND) return {};
            throw error;
          }),
        );
        return showData({ resources: resources.map(brief), templates: templates.map(brief) }, settings);
      },
    }),
    defineTool({
      name: nameOf("read_resource"),
      safeToRepeat: true,
      description: `Read a resource of the MCP server ${server}.`,
      args: z.object({ uri: z.string().min(1).describe("The resource's URI.") }),
      run: async ({ uri }, { settings, signal }) =>
        showResource(await ask("resources/read", { uri }, signal), settings),
    }),
  ];
}

function promptTools(server: string, nameOf: (tool: string) => string, ask: Ask): ToolDefinition[] {
  return [
    defineTool({
      name: nameOf("list_prompts"),
      safeToRepeat: true,
      description: `List the prompts of the MCP server ${server}, with their arguments.`,
      args: z.object({}),
      async run(_, { settings, signal }) {
        const prompts = await allPages("prompts", (page) => ask("prompts/list", page, signal));
        return showData({ prompts: prompts.map(brief) }, settings);
      },
    }),
    defineTool({
      name: nameOf("get_prompt"),
      safeToRepeat: true,
      description: `Get the text of a prompt of the MCP server ${server}.`,
      args: z.object({
        name: z.string().min(1).describe("The prompt's name."),
        arguments: z.looseObject({}).optional().describe("Its arguments, by name."),
      }),
      async run({ name, arguments: given = {} }, { settings, signal }) {
        // The protocol takes only text here.
        const texts = Object.entries(given).map(([key, value]) => [
          key,
          typeof value === "string" ? value : JSON.stringify(value),
        ]);
        return showPrompt(await ask("prompts/get", { name, arguments: Object.fromEntries(texts) }, signal), settings);
      },
    }),
  ];
}

/** Without what is only for a screen. An icon can be a long data URL. */
function brief({ icons: _icons, annotations: _annotations, _meta, ...rest }: Mapping): Mapping {
  return rest;
}

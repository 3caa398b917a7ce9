import * as z from "zod";
import { isHttpUrl } from "../../base/network.ts";
import { asMapping, isMapping, lazy, leavesOf, type Mapping, memoize } from "../../base/records.ts";
import { didYouMean } from "../../base/text.ts";
import {
  describeIssues,
  flag,
  listOf,
  names,
  optional,
  orElse,
  positive,
  readFlag,
  section,
  text,
  unquote,
} from "../../home/fields.ts";
import type { Notice } from "../../home/layers.ts";
import type { Settings } from "../../home/settings.ts";
import { unsetVariableIn } from "../../home/variables.ts";

const TOOLS_KEYS = ["include", "exclude", "resources", "prompts"];
const ONLY_FOR = {
  command: ["command", "args", "env", "cwd"],
  url: ["headers", "auth", "ssl_verify", "client_cert", "client_key"],
};

export const serverSchema = lazy(() => {
  const word = text.transform((value) => value.trim().toLowerCase().replace("_", "-"));
  const seconds = positive.refine((value) => value <= 604_800, "expected at most 604800 seconds, which is a week");
  const scalar = z.preprocess((value) => (typeof value === "boolean" ? String(value) : value), text);
  const plain = scalar.refine((value) => !value.includes("\0"), "expected text without a NUL");
  const header = scalar
    .transform((value) => value.trim())
    .refine((value) => /^[\t -~]*$/.test(value), "expected one line of ASCII");
  const pairs = (key: RegExp, value: z.ZodType<string>): z.ZodType<Record<string, string>> =>
    orElse(
      z.preprocess(unquote, z.record(z.string().regex(key), orElse(value, ""), "expected a mapping of NAME: value")),
      {},
    );
  const transports = ["stdio", "http", "streamable-http", "sse"];
  return z.object({
    enabled: orElse(flag, true),
    command: optional(plain),
    args: orElse(listOf(plain), []),
    env: pairs(/^[^=\0]+$/, plain),
    cwd: optional(plain),
    url: optional(text.transform((url) => url.trim()).refine(isHttpUrl, "expected an http or https address")),
    transport: optional(word.refine((value) => transports.includes(value), "expected stdio, http or sse")),
    headers: pairs(/^[\w!#$%&'*+.^`|~-]+$/, header),
    auth: optional(word.pipe(z.enum(["oauth", "header", "none"], "expected oauth or header"))),
    ssl_verify: orElse(z.union([flag, text], "expected true, false or the path of a CA file"), true),
    client_cert: optional(listOf(text).refine(({ length }) => length <= 3, "expected [certificate, key, password]")),
    client_key: optional(text),
    timeout: orElse(seconds, 300),
    connect_timeout: orElse(seconds, 60),
    keepalive_interval: orElse(seconds, 180),
    supports_parallel_tool_calls: orElse(flag, false),
    tools: section({
      include: orElse(names, []),
      exclude: orElse(names, []),
      resources: orElse(flag, true),
      prompts: orElse(flag, true),
    }),
  });
});

export type ServerConfig = z.output<ReturnType<typeof serverSchema>>;
export type TransportKind = "stdio" | "http" | "sse";

export interface OpenEntry {
  name: string;
  state: "open";
  transport: TransportKind;
  config: ServerConfig;
}

/** One key of `mcp_servers`. */
export type Entry = OpenEntry | { name: string; state: "disabled" | "invalid"; problem: string };

const writtenIn = ({ data }: Settings): unknown => unquote(data.mcp_servers);

export const entriesOf: (settings: Settings) => readonly Entry[] = memoize((settings) =>
  Object.entries(asMapping(writtenIn(settings))).map(([name, written]) => readEntry(name, unquote(written))),
);

export function readEntry(name: string, written: unknown): Entry {
  const invalid = (problem: string): Entry => ({ name, state: "invalid", problem: `mcp_servers.${name}${problem}.` });
  if (!isMapping(written)) return invalid(" must be a mapping with a command or a url; check its indentation");
  if (readFlag(written.enabled) === false)
    return { name, state: "disabled", problem: `mcp_servers.${name}.enabled is false.` };
  for (const [path, value] of leavesOf(written)) {
    const unset = Object.hasOwn(serverSchema().shape, path[0] ?? "") && unsetVariableIn(String(value));
    if (unset) return invalid(`.${path.join(".")} uses \${${unset}}, which is not set. Add it to .env`);
  }
  const { data: config, error } = serverSchema().safeParse(written);
  if (!config) return invalid(`.${describeIssues(error)}`);
  if (!config.url && !config.command) return invalid(" has neither a command nor a url");
  if (config.transport && (config.transport === "stdio") === !!config.url)
    return invalid(`.transport is ${config.transport}, which ${config.url ? "takes no" : "needs a"} url`);
  if (config.url && config.auth === "oauth")
    return invalid(
      ".auth: Kerux does not support oauth yet. Remove the key, and give a token in headers.Authorization",
    );
  if (config.client_key && config.client_cert?.length !== 1)
    return invalid(".client_key needs a client_cert that is one path");
  return {
    name,
    state: "open",
    config,
    transport: !config.url ? "stdio" : config.transport === "sse" ? "sse" : "http",
  };
}

/** Entries that cannot be used, and keys that have no effect. */
export function mcpNotices(settings: Settings): Notice[] {
  const all = writtenIn(settings);
  if (all && !isMapping(all) && Object.keys(all).length > 0)
    return [{ level: "error", message: "mcp_servers must be a mapping of names to servers, so none is used." }];
  return entriesOf(settings).flatMap((entry): Notice[] => {
    if (entry.state === "disabled") return [];
    const written = asMapping(unquote(asMapping(all)[entry.name]));
    const where = `mcp_servers.${entry.name}`;
    const warnings = [
      ...strangers(written, [...Object.keys(serverSchema().shape), "sampling"]),
      ...strangers(asMapping(written.tools), TOOLS_KEYS).map((message) => `tools.${message}`),
      ...(entry.state === "open" ? idleKeys(entry.config, written) : []),
    ];
    const samples = written.sampling && readFlag(asMapping(written.sampling).enabled ?? written.sampling) !== false;
    const noSampling = `${where}.sampling is not supported by Kerux yet: the server cannot ask the model anything.`;
    return [
      ...(entry.state === "open" ? [] : [shutNotice(entry.problem)]),
      ...warnings.map((message): Notice => ({ level: "warning", message: `${where}.${message}` })),
      ...(samples ? [{ level: "info", message: noSampling } as const] : []),
    ];
  });
}

/** A variable that is not set here may be set where the gateway runs. */
function shutNotice(problem: string): Notice {
  return { level: unsetVariableIn(problem) ? "warning" : "error", message: `${problem} The server stays shut.` };
}

function strangers(written: Mapping, known: string[]): string[] {
  return Object.keys(written)
    .filter((key) => !known.includes(key))
    .map((key) => `${key} is not a setting, so it has no effect.${didYouMean(key, known)}`);
}

function idleKeys({ url, tools }: ServerConfig, written: Mapping): string[] {
  const isSet = (key: string): boolean => leavesOf(written[key]).some(([, leaf]) => typeof leaf !== "object" && !!leaf);
  return [
    ...ONLY_FOR[url ? "command" : "url"]
      .filter(isSet)
      .map((key) => `${key} has no effect on a server ${url ? "with" : "without"} a url.`),
    ...(tools.include.length > 0 && tools.exclude.length > 0
      ? ["tools.exclude has no effect, because tools.include is set too."]
      : []),
  ];
}

export function noSuchCommand(command: string): string {
  const hint = /\s/.test(command) ? "Its arguments belong in args." : "Install it, or give its full path.";
  return `The command "${command}" was not found. ${hint}`;
}

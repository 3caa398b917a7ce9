import type { Command } from "commander";
import { collect, define, group, JSON_FLAG } from "./define.ts";

export function addMcp(program: Command): void {
  const parent = group(program, "mcp", "manage and test MCP servers");
  const look = define(parent, () => import("../commands/mcp.ts"));
  const change = define(parent, () => import("../commands/mcp-change.ts"));
  look("list", "list the servers, with their state in the running gateway", (m) => m.list)
    .alias("ls")
    .option(...JSON_FLAG);
  change("add <name> [words...]", "try a server and save it; a command and its arguments may follow --", (m) => m.add)
    .option("--url <url>", "the address of a server that speaks HTTP")
    .option("--transport <kind>", "sse for the older HTTP transport")
    .option("--header <line>", '"Name: value"; the value goes to .env (repeatable)', collect)
    .option("--auth <kind>", "header: ask for a bearer token, or read it from standard input")
    .option("--command <program>", "the program of a server that speaks over stdio")
    .option("--env <pairs...>", "NAME=value for that program; the values go to .env")
    .option("--args <args...>", "that program's arguments; it takes the rest of the line")
    .option("--preset <name>", "a known server: codex")
    .option("--force", "replace a server of the same name")
    .option("--no-test", "save it without connecting");
  change("remove <name>", "remove a server, and the secrets that were saved for it", (m) => m.remove).alias("rm");
  look("test <name>", "connect to a server and list its tools; exit 1 if that fails", (m) => m.test).option(
    ...JSON_FLAG,
  );
}

/** All that follows `mcp add … --args` is the server's, even what looks like an option of Kerux's. */
export function withServerArgs(args: string[]): string[] {
  const at = args.findIndex((arg) => arg === "--args" || arg === "--");
  const isAdd = args.slice(0, Math.max(0, at)).some((arg, index) => arg === "mcp" && args.includes("add", index));
  return isAdd && args[at] === "--args" ? args.toSpliced(at, args[at + 1] === "--" ? 2 : 1, "--") : args;
}

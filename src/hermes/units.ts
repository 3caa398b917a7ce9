import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { hasCode, messageOf, UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { parseJsonObject } from "../base/json.ts";
import { asMapping } from "../base/records.ts";
import { oneLine } from "../base/text.ts";
import { formatLocalTime, SECOND } from "../base/time.ts";
import { DEFAULT_PROFILE, type Home } from "../home/paths.ts";
import { type LogLine, parseLogLine } from "./log.ts";

export const DASHBOARD_UNIT = "hermes-dashboard.service";

/** A systemd unit as `systemctl show` gives it. */
export interface Unit {
  name: string;
  /** `["--user"]`, or nothing for a system unit. */
  scope: string[];
  /** A property that occurs more than once is joined by line breaks. */
  properties: Readonly<Record<string, string | undefined>>;
}

/** systemd cannot be asked here. */
export class NoSystemd extends UserError {}

async function ask(program: string, args: string[], timeout = 3 * SECOND): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { timeout, killSignal: "SIGKILL", maxBuffer: 128 * 1024 * 1024 }))
      .stdout;
  } catch (cause) {
    const { stderr, killed } = asMapping(cause);
    const why = hasCode(cause, "ENOENT")
      ? "is not on PATH"
      : killed
        ? "did not answer in time"
        : `failed: ${oneLine(String(stderr || messageOf(cause)), 200)}`;
    throw new NoSystemd(`${program} ${why}`, { cause });
  }
}

export async function controlUnit({ name, scope }: Unit, verb: "reset-failed" | "restart"): Promise<void> {
  await ask("systemctl", [...scope, verb, name], 120 * SECOND);
}

export function systemctlFor({ name, scope }: Unit, verb: string): string {
  return ["systemctl", ...scope, verb, name].join(" ");
}

function userUnitFile(name: string): string {
  return join(homedir(), ".config/systemd/user", name);
}

/** @throws NoSystemd */
export async function showUnit(name: string): Promise<Unit | undefined> {
  const scope = existsSync(join("/etc/systemd/system", name)) && !existsSync(userUnitFile(name)) ? [] : ["--user"];
  const properties: Record<string, string | undefined> = {};
  for (const [, key = "", value] of (await ask("systemctl", [...scope, "show", name])).matchAll(/^(\w+)=(.*)$/gm)) {
    properties[key] = properties[key] ? `${properties[key]}\n${value}` : value;
  }
  return properties.ActiveState && properties.LoadState !== "not-found" ? { name, scope, properties } : undefined;
}

/** The unit that runs this home's Hermes gateway. */
export async function gatewayUnit(home: Home): Promise<Unit | undefined> {
  const hash = createHash("sha256").update(realpathSync(home.dir)).digest("hex").slice(0, 8);
  const usual = home.profile === DEFAULT_PROFILE ? "hermes-gateway.service" : `hermes-gateway-${home.profile}.service`;
  const others = [`hermes-gateway-${hash}.service`, ...(home.profile === DEFAULT_PROFILE ? ["hermes.service"] : [])];
  for (const name of [usual, ...others.filter((other) => existsSync(userUnitFile(other)))]) {
    const unit = await showUnit(name);
    const served = unit && unitEnvironment(unit).HERMES_HOME;
    const isForAnother =
      served && existsSync(served) && ![home.dir, home.root].some((dir) => realpathSync(dir) === realpathSync(served));
    if (unit && !isForAnother) return unit;
  }
  return undefined;
}

export function unitEnvironment({ properties }: Unit): Record<string, string> {
  const pairs = (properties.Environment ?? "").matchAll(/"(\w+)=([^"]*)"|(\w+)=(\S*)/g);
  return Object.fromEntries(Array.from(pairs, ([, a, b, c, d]) => [a ?? c, b ?? d]));
}

/** The command lines of a directive: from systemd if it gives them, else from the unit's files. */
export function commandsOf({ name, properties }: Unit, directive: "ExecStart" | "ExecStartPre"): string[] {
  const shown = properties[directive];
  if (shown)
    return shown.split("\n").map((line) => /argv\[\]=(.*?)(?: ; (?:ignore_errors|flags)=| }$)/.exec(line)?.[1] ?? line);
  const file = properties.FragmentPath || userUnitFile(name);
  const dropIns = existsSync(`${file}.d`)
    ? readdirSync(`${file}.d`)
        .filter((entry) => entry.endsWith(".conf"))
        .sort()
    : [];
  const text = [file, ...dropIns.map((entry) => join(`${file}.d`, entry))]
    .map((path) => readText(path, { lenient: true }) ?? "")
    .join("\n");
  const lines = Array.from(
    text.replaceAll("\\\n", " ").matchAll(new RegExp(`^\\s*${directive}\\s*=(.*)$`, "gm")),
    ([, command = ""]) => command.trim(),
  );
  // An empty assignment resets the list.
  return lines.slice(lines.lastIndexOf("") + 1);
}

/** @throws NoSystemd */
export async function readJournal({ name, scope }: Unit, since: number): Promise<LogLine[]> {
  const output = await ask(
    "journalctl",
    [...scope, "-u", name, "-o", "json", "--all", "--no-pager", "--since", formatLocalTime(since)],
    5 * SECOND,
  );
  const lines: LogLine[] = [];
  for (const entry of output.split("\n")) {
    const { MESSAGE, __REALTIME_TIMESTAMP } = parseJsonObject(entry || "0") ?? {};
    // Text that is not printable UTF-8 comes as a list of bytes.
    const text = (Array.isArray(MESSAGE) ? Buffer.from(MESSAGE).toString() : String(MESSAGE ?? "")).replace(
      /\p{Cc}\[[\d;]*m|\0/gu,
      "",
    );
    const line = parseLogLine(text, `journal of ${name}`, Number(__REALTIME_TIMESTAMP) / 1000);
    if (!line || !text.trim() || line.time < since) continue;
    const previous = lines.at(-1);
    // Hermes prints an error's details, and Python its traceback, on indented lines.
    if (previous && /^\s/.test(text) && line.time - previous.time < SECOND && previous.message.length < 4000)
      previous.message += `\n${text.trimEnd()}`;
    else lines.push(line);
  }
  return lines;
}

import { join } from "node:path";
import type { Env } from "../base/fetch.ts";
import { readText } from "../base/files.ts";
import { JsonError, parseJson, toPlain } from "../base/json.ts";
import { isMapping, type KeyPath, type Mapping } from "../base/records.ts";
import { parseEnvFile } from "./env-file.ts";
import { FileError, type Place } from "./file-error.ts";
import type { Home } from "./paths.ts";
import { parseYaml } from "./yaml.ts";

/** Something about the setup that the operator should know. An `error` means that a part of it cannot run. */
export interface Notice {
  level: "info" | "warning" | "error";
  message: string;
}

/** One file of settings. */
export interface Layer {
  file: string;
  data: Mapping;
  locate(path: KeyPath): Place;
  notices: Notice[];
}

export interface EnvLayer {
  file: string;
  values: Env;
  lines: Map<string, number>;
  notices: Notice[];
}

/** The files that make up a profile's settings, weakest first. The administrator's folder wins. */
export function settingsFiles(home: Home, outer: Env): { legacy: string; configs: string[]; envs: string[] } {
  const managed = outer.HERMES_MANAGED_DIR || "/etc/hermes";
  return {
    legacy: join(home.dir, "gateway.json"),
    configs: [home.config, join(managed, "config.yaml")],
    envs: [home.env, join(managed, ".env")],
  };
}

export function configLayer(file: string, text: string): Layer {
  const { data, locate, warnings } = parseYaml(text, file);
  if (data !== null && !isMapping(data))
    throw new FileError(file, locate([]), "expected settings in the form `key: value`");
  return { file, data: data ?? {}, locate, notices: noticesOf(file, warnings) };
}

/** @throws FileError with the place of the fault. */
function parseJsonText(file: string, text: string): unknown {
  try {
    return toPlain(parseJson(text));
  } catch (error) {
    throw error instanceof JsonError ? new FileError(file, error, error.problem) : error;
  }
}

/** A JSON file that holds one object. A missing or blank file holds an empty one. */
export function parseJsonFile(file: string, text: string | undefined): Mapping {
  const data = text?.trim() ? parseJsonText(file, text) : {};
  if (!isMapping(data)) throw new FileError(file, { line: 1, column: 1 }, "expected a JSON object");
  return data;
}

export function legacyLayer(file: string): Layer {
  return { file, data: parseJsonFile(file, readText(file)), locate: () => ({ line: 1, column: 1 }), notices: [] };
}

export function envLayer(file: string, outer: Env): EnvLayer {
  // Lenient, so that one comment in another encoding does not cost every key. A garbled value is reported.
  const { values, lines, warnings } = parseEnvFile(readText(file, { lenient: true }) ?? "", outer, file);
  return { file, values, lines, notices: noticesOf(file, warnings) };
}

function noticesOf(file: string, warnings: readonly { line: number; message: string }[]): Notice[] {
  return warnings.map(({ line, message }) => ({ level: "warning", message: `${file}:${line}: ${message}.` }));
}

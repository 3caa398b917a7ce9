import * as z from "zod";
import { UserError } from "../base/errors.ts";
import { valueAt } from "../base/records.ts";
import { isSecretName } from "../base/secrets.ts";
import { editFile } from "./edit.ts";
import { setEnvValue, unsetEnvValue } from "./env-file.ts";
import { FileError } from "./file-error.ts";
import { configLayer } from "./layers.ts";
import type { Home } from "./paths.ts";
import { typeAt } from "./schema.ts";
import { InvalidSettings, loadSettings } from "./settings.ts";
import { ENV_NAME } from "./spellings.ts";
import { parseYaml } from "./yaml.ts";
import { setYamlValue, unsetYamlValue } from "./yaml-edit.ts";

/** Splits at dots, but keeps together a name that exists with dots in it, such as the model `glm-5.1`. */
export function splitKey(key: string, data: unknown): string[] {
  const words = key.split(".");
  if (words.includes("")) throw new UserError(`"${key}" is not a key. Write it like model.default.`);
  const path: string[] = [];
  for (let from = 0; from < words.length; ) {
    let to = words.length;
    while (to > from + 1 && valueAt(data, [...path, words.slice(from, to).join(".")]) === undefined) to--;
    path.push(words.slice(from, to).join("."));
    from = to;
  }
  return path;
}

/** What a value typed on the command line means. */
function parseTypedValue(key: string, typed: string): unknown {
  const name = key.split(".").at(-1) ?? "";
  const isText =
    isSecretName(name) || /^(prompt|description)$/.test(name) || typeAt(key.split(".")) instanceof z.ZodString;
  // A placeholder such as {repo.name} looks like a YAML mapping.
  if (isText || /^\{[\w.[\]-]+\}/.test(typed)) return typed;
  if (/^\s*[[{]/.test(typed)) {
    try {
      return parseYaml(typed, key).data;
    } catch (cause) {
      if (!(cause instanceof FileError)) throw cause;
      const example = `'[a, b]' or '{key: value}'`;
      throw new UserError(
        `The value for ${key} is no valid list or map (${cause.problem}). Write it like ${example}.`,
        { cause },
      );
    }
  }
  if (/^(true|yes|on|false|no|off|null)$/i.test(typed)) return parseYaml(typed.toLowerCase(), key).data;
  return /^-?[\d.]+$/.test(typed) && String(Number(typed)) === typed ? Number(typed) : typed;
}

/** Sets keys in one edit of config.yaml. It refuses a file that does not parse, and a value that is not valid. */
export function setConfigValues(home: Home, values: Record<string, unknown>): Promise<boolean> {
  return editConfig(home, (text) => applyValues(home, text, values));
}

/** The text of config.yaml with the values set. An undefined value removes its key. */
export function applyValues(home: Home, text: string, values: Record<string, unknown>): string {
  return Object.entries(values).reduce((edited, [key, value]) => applyValue(home.config, edited, key, value), text);
}

function applyValue(file: string, text: string, key: string, value: unknown): string {
  const { data } = configLayer(file, text);
  const path = splitKey(key, data);
  const modelIsText = typeof data.model === "string" && data.model !== "";
  if (modelIsText && key === "model.default") return applyValue(file, text, "model", value);
  if (value === undefined) return unsetYamlValue(text, file, path);
  if (modelIsText && path[0] === "model" && path.length > 1) {
    // The model id moves to model.default, so that it is not lost.
    return setYamlValue(setYamlValue(text, file, ["model", "default"], data.model), file, path, value);
  }
  for (let depth = 1; depth < path.length; depth++) {
    const parent = valueAt(data, path.slice(0, depth));
    const name = path.slice(0, depth).join(".");
    if (Array.isArray(parent) && !(/^\d+$/.test(path[depth] ?? "") && Number(path[depth]) <= parent.length)) {
      throw new UserError(
        `${name} is a list, so the next part of the key must be a number from 0 to ${parent.length}.`,
      );
    }
    if (parent !== undefined && parent !== null && parent !== "" && typeof parent !== "object") {
      throw new UserError(`${name} holds a value, so it cannot hold keys. Unset it first.`);
    }
  }
  return setYamlValue(text, file, path, value);
}

function editConfig(home: Home, change: (text: string) => string): Promise<boolean> {
  const faultIn = (text: string): InvalidSettings | undefined => {
    try {
      loadSettings(home, process.env, { configText: text });
      return undefined;
    } catch (error) {
      if (error instanceof InvalidSettings) return error;
      throw error;
    }
  };
  return editFile(home.config, (text) => {
    const known = faultIn(text)?.keys ?? [];
    const edited = change(text);
    // A wrong value that was there before must not stop the edit that mends another.
    const fault = faultIn(edited);
    if (fault?.keys.some((key) => !known.includes(key)))
      throw new UserError(`Not saved. ${fault.problem}.`, { cause: fault });
    return edited;
  });
}

export function setVariable(home: Home, name: string, value: string): Promise<boolean> {
  return editFile(home.env, (text) => setEnvValue(text, name, value));
}

/** Sets a key as `kerux config set` does, and returns the file that holds it. A name in capitals is a variable. */
export async function setKey(home: Home, key: string, typed: string): Promise<string> {
  if (!ENV_NAME.test(key)) {
    await setConfigValues(home, { [key]: parseTypedValue(key, typed) });
    return home.config;
  }
  await setVariable(home, key, typed);
  return home.env;
}

/** Returns the files that held the key. */
export async function unsetKey(home: Home, key: string): Promise<string[]> {
  const inConfig = await setConfigValues(home, { [key]: undefined });
  const inEnv = ENV_NAME.test(key) && (await editFile(home.env, (text) => unsetEnvValue(text, key)));
  return [...(inConfig ? [home.config] : []), ...(inEnv ? [home.env] : [])];
}

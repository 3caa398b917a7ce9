import { readText } from "../../base/files.ts";
import { type KeyPath, leavesOf } from "../../base/records.ts";
import { maskAssignments } from "../../base/secrets.ts";
import { unquote } from "../../home/fields.ts";
import { FileError } from "../../home/file-error.ts";
import { parseYaml } from "../../home/yaml.ts";
import { setYamlValue } from "../../home/yaml-edit.ts";
import { textRepair } from "../repairs/text.ts";
import type { Check, Observation } from "../types.ts";

/** `key: {}` above deeper keys, or `key: []` above items. The entries are what the writer meant. */
const EMPTY_ABOVE_ENTRIES =
  /^( *)([^\s#][^\n]*?:) +(?:\{ *\}(?=[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*\1 +[^\s#])|\[ *\](?=[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*\1 *- ))/gm;

function parses(text: string): boolean {
  try {
    parseYaml(text, "");
    return true;
  } catch (error) {
    if (error instanceof FileError) return false;
    throw error;
  }
}

/** Drops each such `{}` that the parser trips over. One inside a block of text is left alone. */
function dropEmptyCollections(text: string): string {
  let mended = text;
  for (const match of [...text.matchAll(EMPTY_ABOVE_ENTRIES)].reverse()) {
    const [whole, indent = "", key = ""] = match;
    const splice = (source: string, replacement: string): string =>
      source.slice(0, match.index) + replacement + source.slice(match.index + whole.length);
    // With all the others dropped, a file that parses with this one kept does not need it dropped.
    const onlyThisKept = text.replace(EMPTY_ABOVE_ENTRIES, (other, a: string, b: string, at: number) =>
      at === match.index ? other : a + b,
    );
    if (!parses(onlyThisKept)) mended = splice(mended, indent + key);
  }
  return mended;
}

export const configParses: Check = {
  name: "config syntax",
  ids: ["config.yaml_invalid", "config.invalid_value"],
  run(profile) {
    const reading = profile.reading();
    if (!("fault" in reading)) {
      return reading.invalid
        ? [{ id: "config.invalid_value", subject: "config.yaml", evidence: [reading.invalid.message] }]
        : [];
    }
    const { fault } = reading;
    const file = profile.home.config;
    const found: Observation = { id: "config.yaml_invalid", subject: "config.yaml", evidence: [fault.message] };
    if (!(fault instanceof FileError) || fault.file !== file) return [found];

    const text = readText(file) ?? "";
    const line = text.split("\n")[fault.place.line - 1] ?? "";
    // A line without a key could be the rest of a secret.
    if (/^\s*(- )?[\w.-]+:/.test(line)) found.evidence.push(`${file}:${fault.place.line}: ${maskAssignments(line)}`);
    if (!parses(text) && parses(dropEmptyCollections(text))) {
      found.remedy = "Remove the {} or [] that stands above the indented entries, or run `kerux doctor --fix`.";
      found.repair = textRepair(file, "Drop the {} or [] that stands above indented entries", dropEmptyCollections);
    }
    return [found];
  },
};

const FREE_TEXT =
  /(prompt|description|secret|password|key|token|pattern|regex|equals|contains|text|message|command|prefix|template)$/i;
const KNOWN_LISTS =
  /^(disabled|models|toolsets|disabled_toolsets|external_dirs|skills|events|\w+_providers|command_allowlist)$/;

/** The list that a string spells out, where that is certainly what it is. */
function listIn(path: KeyPath, value: unknown): unknown[] | undefined {
  const name = String(path.at(-1));
  const list = unquote(value);
  // A child process's arguments and variables really are strings.
  const isText =
    FREE_TEXT.test(name) ||
    path.some((key) => /^(env|args|headers|personalities|channel_prompts)$/.test(String(key)) && key !== name) ||
    /^[A-Z_\d]+$/.test(name);
  if (typeof value !== "string" || !Array.isArray(list) || isText) return undefined;
  const isKnown = KNOWN_LISTS.test(name) || /^platform_(toolsets|disabled)$/.test(String(path.at(-2)));
  return isKnown || /^\s*\[\s*(["'{\]]|-?\d)/.test(value) ? list : undefined;
}

export const listsAreLists: Check = {
  name: "lists in config",
  ids: ["config.list_as_string"],
  run({ written, home }) {
    const { data, at } = written();
    return leavesOf(data).flatMap(([path, value]): Observation[] => {
      const list = listIn(path, value);
      if (!list) return [];
      const key = path.join(".");
      const repair = textRepair(home.config, `Make ${key} a real list`, (text) =>
        setYamlValue(text, home.config, path.map(String), list),
      );
      return [
        {
          id: "config.list_as_string",
          subject: key,
          evidence: [`${at(path)}: ${key} is one string that spells out a list`],
          repair,
        },
      ];
    });
  },
};

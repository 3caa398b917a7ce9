import { asMapping, isMapping, type Mapping, valueAt } from "../base/records.ts";
import { names } from "../home/fields.ts";
import { FileError } from "../home/file-error.ts";
import { parseYaml } from "../home/yaml.ts";

export interface Conditions {
  requiresTools: string[];
  requiresToolsets: string[];
  fallbackForTools: string[];
  fallbackForToolsets: string[];
}

/** What a SKILL.md says about itself. */
export interface SkillHeader {
  name: string;
  description: string;
  hasBody: boolean;
  /** Operating systems. Empty means all. */
  platforms: string[];
  environments: string[];
  tags: string[];
  relatedSkills: string[];
  conditions: Conditions;
  settings: { key: string; fallback: unknown }[];
  requiredVariables: string[];
  /** The required ones and the optional ones. */
  wantedVariables: string[];
  /** Why the front matter is not valid, if it is not. It is among the warnings too. */
  malformed: string | undefined;
  /** Faults that do not keep the skill from loading. */
  warnings: string[];
}

const FRONTMATTER = /^---[^\S\n]*\n((?:[^\n]*\n)*?)---[^\S\n]*(?:\n|$)/;
const SYSTEMS: Record<string, string> = {
  linux: "linux",
  macos: "darwin",
  darwin: "darwin",
  windows: "win32",
  win32: "win32",
};

export function parseSkill(text: string, folderName: string): SkillHeader {
  const warnings: string[] = [];
  const [block = "", yaml = ""] = FRONTMATTER.exec(text.trimStart()) ?? [];
  const body = text.trimStart().slice(block.length);
  const fields = parseFields(yaml, warnings);
  if (!block && /^---\s*\n[\w-]+:/.test(body))
    warnings.push("line 1: the front matter has no closing --- line, so it is not read");
  if (!block && /^```.*\r?\n---\s*\n[\w-]+:/.test(body))
    warnings.push("line 1: the front matter is inside a ``` fence, so it is not read; remove the fence");
  const [malformed] = warnings;
  const hermes = asMapping(valueAt(fields, ["metadata", "hermes"]));
  const list = (key: string): string[] => {
    const { data } = names.safeParse(hermes[key] ?? fields[key] ?? []);
    if (!data) warnings.push(`${key} is no list of names such as [a, b], so it is ignored`);
    return data ?? [];
  };
  const scalar = (value: unknown): string =>
    typeof value === "string" || typeof value === "number" ? String(value).trim() : "";

  const platforms = list("platforms").map((platform) => platform.toLowerCase());
  const strangers = platforms.filter((platform) => !Object.hasOwn(SYSTEMS, platform));
  if (strangers.length > 0) warnings.push(`platforms takes operating systems, so ${strangers.join(", ")} is ignored`);

  const variables = [fields.required_environment_variables, valueAt(fields, ["prerequisites", "env_vars"])]
    .flat()
    .map((item) => (isMapping(item) ? { name: scalar(item.name), optional: item.optional } : { name: scalar(item) }))
    .filter(({ name }) => name);

  return {
    name: (scalar(fields.name) || folderName).slice(0, 64),
    description: (scalar(fields.description) || /^[^\S\n]*([^#\s].*)/m.exec(body)?.[1]?.trim() || "").slice(0, 1024),
    hasBody: body.trim() !== "",
    platforms: platforms.filter((platform) => !strangers.includes(platform)),
    environments: list("environments"),
    tags: list("tags"),
    relatedSkills: list("related_skills"),
    conditions: {
      requiresTools: list("requires_tools"),
      requiresToolsets: list("requires_toolsets"),
      fallbackForTools: list("fallback_for_tools"),
      fallbackForToolsets: list("fallback_for_toolsets"),
    },
    settings: [hermes.config]
      .flat()
      .filter(isMapping)
      .map((item) => ({ key: scalar(item.key), fallback: item.default })),
    requiredVariables: variables.filter(({ optional }) => !optional).map(({ name }) => name),
    wantedVariables: variables.map(({ name }) => name),
    malformed,
    warnings,
  };
}

/** The fields as they are written, with no defaults. */
export function frontMatterOf(text: string): Mapping {
  return parseFields(FRONTMATTER.exec(text.trimStart())?.[1] ?? "", []);
}

/** The text with another name in its front matter. Without a name there, the folder names the skill. */
export function renamed(text: string, name: string): string {
  const [block] = FRONTMATTER.exec(text.trimStart()) ?? [];
  if (!block) return text;
  return text.replace(block, () => block.replace(/^name:.*(\r?\n[ \t]+\S.*)*/m, `name: ${JSON.stringify(name)}`));
}

export function runsHere({ platforms }: SkillHeader): boolean {
  return platforms.length === 0 || platforms.some((platform) => SYSTEMS[platform] === process.platform);
}

function parseFields(yaml: string, warnings: string[]): Mapping {
  try {
    const parsed = parseYaml(yaml, "SKILL.md");
    const odd = parsed.warnings.find(({ kind }) => kind === "space");
    if (odd) warnings.push(`line ${odd.line + 1}: ${odd.message}`);
    return asMapping(parsed.data);
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    warnings.push(`line ${error.place.line + 1}: ${error.problem}; the front matter is read line by line instead`);
    // As Hermes does, so that `description: a: b` still works.
    const pairs = Array.from(yaml.matchAll(/^([^\s:][^:\n]*):(.*)$/gm));
    return Object.fromEntries(
      pairs.map(([, key = "", value = ""]) => [key.trim(), value.trim().replace(/^(["'])(.*)\1$/, "$2")]),
    );
  }
}

/** A name in another script has an empty slug, which makes it like no other. */
export function isSameName(a: string, b: string): boolean {
  return a === b || (slugOf(a) !== "" && slugOf(a) === slugOf(b));
}

/** The name as a slash command, which is also how a route names a skill. */
export function slugOf(name: string): string {
  return name
    .toLowerCase()
    .replace(/[ _]/g, "-")
    .replace(/[^a-z0-9-]/g, "")
    .replace(/-+/g, "-")
    .replace(/^-|-$/g, "");
}

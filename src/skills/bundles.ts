import { existsSync } from "node:fs";
import { basename, extname, join } from "node:path";
import * as z from "zod";
import { UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { describeIssues, names, optional, text } from "../home/fields.ts";
import type { Home } from "../home/paths.ts";
import { parseYaml } from "../home/yaml.ts";
import { isSameName } from "./frontmatter.ts";
import type { SkillLibrary, SkillLoad } from "./library.ts";
import { walk } from "./walk.ts";

const bundleSchema = z.object({ name: optional(text), skills: names, instruction: optional(text) });

interface Bundle {
  name: string;
  skills: string[];
  instruction?: string | undefined;
  problem?: string;
}

function readBundle(path: string): Bundle {
  const name = basename(path, extname(path));
  try {
    const parsed = bundleSchema.safeParse(parseYaml(readText(path) ?? "", path).data);
    if (parsed.success) return { ...parsed.data, name: parsed.data.name ?? name };
    return { name, skills: [], problem: `${path}: ${describeIssues(parsed.error)}` };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { name, skills: [], problem: error.message };
  }
}

export interface LoadedSkills {
  loads: SkillLoad[];
  /** From the bundles that were named. */
  instructions: string[];
}

/** Loads what a route names, each skill once. A bundle stands for its skills, and wins over a skill of its name. */
export function loadNamed(library: SkillLibrary, home: Home, wanted: readonly string[]): LoadedSkills {
  const folder = join(home.dir, "skill-bundles");
  const files =
    wanted.length > 0 && existsSync(folder) ? walk(folder).files.filter((file) => /\.ya?ml$/.test(file)) : [];
  const bundles = files.map((file) => readBundle(join(folder, file)));
  const loads = new Map<string, SkillLoad>();
  const instructions: string[] = [];
  for (const name of wanted) {
    const bundle = bundles.find((candidate) => isSameName(candidate.name, name));
    if (bundle?.problem) loads.set(name, { kind: "invalid", name, cause: bundle.problem });
    if (bundle?.instruction) instructions.push(bundle.instruction);
    for (const member of bundle?.skills ?? [name]) {
      const load = library.load(member);
      loads.set(load.kind === "loaded" ? load.skill.path : member, load);
    }
  }
  return { loads: [...loads.values()], instructions };
}

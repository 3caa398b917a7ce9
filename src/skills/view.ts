import { UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { countCharacters } from "../base/text.ts";
import type { Skill, SkillLibrary } from "./library.ts";
import { supportFiles } from "./render.ts";

// A skill as the commands and the dashboard show it.

export type SkillView = Pick<Skill, "name" | "path" | "state" | "reason" | "category" | "description" | "warnings">;

export interface SkillText extends SkillView {
  characters: number;
  files: string[];
  content: string;
}

export function skillJson({ name, path, state, reason, category, description, warnings }: Skill): SkillView {
  return { name, path, state, reason, category, description, warnings };
}

export function withText(skill: Skill): SkillText {
  const content = readText(skill.path) ?? "";
  return { ...skillJson(skill), characters: countCharacters(content), files: supportFiles(skill), content };
}

/** Also one that the agent may not use. */
export function readSkill(library: SkillLibrary, name: string): SkillText {
  const load = library.load(name);
  const skill = load.kind === "loaded" ? load.skill : library.find(name)[0];
  if (skill && skill.state !== "unreadable") return withText(skill);
  throw new UserError(`The skill "${name}" cannot be loaded: ${load.kind === "loaded" ? "" : load.cause}`);
}

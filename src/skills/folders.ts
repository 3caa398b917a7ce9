import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { UserError } from "../base/errors.ts";
import type { Home } from "../home/paths.ts";
import { isSameName } from "./frontmatter.ts";
import type { Skill } from "./library.ts";
import { checkCategory, checkName } from "./rules.ts";

// Where skills are put, and where they go when they are taken away.

/** The skills that a new one of this name would hide, or be hidden by. */
export function namesakes(skills: readonly Skill[], name: string): Skill[] {
  return skills.filter((skill) => isSameName(skill.name, name));
}

export function folderFor(home: Home, name: string, category: string | undefined): string {
  checkName(name);
  if (category) checkCategory(category);
  const root = join(home.dir, "skills");
  const folder = join(root, category ?? "", name);
  for (let above = dirname(folder); above !== root; above = dirname(above)) {
    if (existsSync(join(above, "SKILL.md")))
      throw new UserError(`${above} is a skill, so it cannot be a category. Choose another.`);
  }
  return folder;
}

/** As opposed to one in `skills.external_dirs`, which other agents may share. */
export function isOwn(home: Home, skill: Skill): boolean {
  return dirname(skill.path).startsWith(join(home.dir, "skills") + sep);
}

/** @throws UserError when taking the skill's folder away would take more than this home's copy of it. */
export function checkRemovable(home: Home, skill: Skill, skills: readonly Skill[]): void {
  if (!isOwn(home, skill)) {
    throw new UserError(
      `${skill.path} is not in a folder of its own under ${home.dir}/skills, so it stays. \`kerux skills disable ${skill.name}\` switches it off.`,
    );
  }
  const inner = skills.filter(({ path }) => path !== skill.path && path.startsWith(dirname(skill.path) + sep));
  if (inner.length > 0)
    throw new UserError(
      `The folder of "${skill.name}" holds other skills: ${inner.map(({ name }) => name).join(", ")}.`,
    );
}

/** Nothing is erased, so that a mistake can be undone. Returns where the folder went. */
export function archive(home: Home, folder: string): string {
  const target = join(home.dir, "skills", ".archive", `${basename(folder)}-${randomUUID().slice(0, 8)}`);
  mkdirSync(dirname(target), { recursive: true });
  renameSync(folder, target);
  return target;
}

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileStamp, readText, UnreadableFile } from "../base/files.ts";
import { didYouMean } from "../base/text.ts";
import { SECOND } from "../base/time.ts";
import { expandTilde } from "../home/paths.ts";
import type { Settings } from "../home/settings.ts";
import { builtIns, findBuiltIn } from "./built-in.ts";
import { isSameName, parseSkill, runsHere, type SkillHeader } from "./frontmatter.ts";
import { type Walk, walk } from "./walk.ts";

export type SkillState = "enabled" | "disabled" | "hidden" | "shadowed" | "empty" | "unreadable";

export interface Skill extends SkillHeader {
  /** Of SKILL.md. */
  path: string;
  /** Of its folder, from the root that it was found in. */
  relative: string;
  category: string;
  state: SkillState;
  /** Why it is not enabled. */
  reason?: string;
}

/** A failure has its own shape, so that it cannot pass for a skill's text. */
export type SkillLoad =
  | { kind: "loaded"; skill: Skill; text: string }
  | { kind: "missing" | "disabled" | "invalid"; name: string; cause: string };

interface SkillFile {
  stamp: string;
  header: SkillHeader;
  unreadable?: string;
}

interface Scan {
  settings: Settings;
  skills: Skill[];
  /** Markdown files that are no SKILL.md, by their path from their root. */
  looseFiles: Map<string, string>;
  goodUntil: number;
}

/** A listing is reused for 100 times as long as it took to make, so that listing costs a turn about 1%. */
const REUSE_FACTOR = 100;
const LONGEST_REUSE = 2 * SECOND;

export function skillRoots({ home, config }: Settings): string[] {
  const external = config.skills.external_dirs.map((folder) => resolve(home.dir, expandTilde(folder)));
  return [...new Set([join(home.dir, "skills"), ...external])];
}

/** A profile's skills as one platform sees them. A skill's text is always read afresh, and any doubt means a new scan. */
export class SkillLibrary {
  #files = new Map<string, SkillFile>();
  #scan: Scan | undefined;

  constructor(
    private readonly settings: () => Settings,
    private readonly platform?: string,
  ) {}

  /** Every skill, hidden and broken ones included. Unless `fresh`, the listing may be up to two seconds old. */
  list({ fresh = false } = {}): Skill[] {
    return this.#current(fresh).skills;
  }

  /** Kerux's own skills, which are listed only to a turn that has the tools for them. */
  builtIn(tools: readonly string[]): Skill[] {
    const disabled = this.#disabled(this.settings());
    return builtIns()
      .map(({ skill }) => skill)
      .filter(({ conditions }) => conditions.requiresTools.every((tool) => tools.includes(tool)))
      .filter(({ name }) => !disabled.has(name) && this.find(name).length === 0);
  }

  looseFiles(): ReadonlyMap<string, string> {
    return this.#current(false).looseFiles;
  }

  /** By the name in its front matter, that name as a slash command, its folder's path or its folder's name. */
  find(name: string, { fresh = false } = {}): Skill[] {
    const skills = this.list({ fresh });
    const tests: ((skill: Skill) => boolean)[] = [
      (skill) => skill.name === name,
      (skill) => skill.relative === name,
      (skill) => isSameName(skill.name, name),
      (skill) => basename(skill.relative) === name,
    ];
    for (const test of tests) {
      const found = skills.filter(test);
      const visible = found.filter(({ state }) => state !== "shadowed");
      if (found.length > 0) return visible.length > 0 ? visible : found;
    }
    return [];
  }

  load(name: string): SkillLoad {
    const remembered = this.#load(name, false);
    const isUnchanged =
      remembered.kind === "loaded" &&
      this.#files.get(remembered.skill.path)?.stamp === fileStamp(remembered.skill.path);
    return isUnchanged ? remembered : this.#load(name, true);
  }

  #load(name: string, fresh: boolean): SkillLoad {
    const found = this.find(name, { fresh });
    const skill = found.find(({ state }) => state === "enabled") ?? found[0];
    if (!skill) {
      const own = findBuiltIn(name);
      const switchedOffBy = own && this.#disabled(this.settings()).get(own.skill.name);
      if (switchedOffBy) return { kind: "disabled", name, cause: `it is disabled by ${switchedOffBy}` };
      if (own) return { kind: "loaded", ...own };
      const hint = didYouMean(
        name,
        this.list().map((known) => known.name),
      );
      return {
        kind: "missing",
        name,
        cause: `it is missing: not found in ${skillRoots(this.settings()).join(", ")}${hint && `.${hint}`}`,
      };
    }
    const cause = skill.reason ?? "";
    if (skill.state === "disabled") return { kind: "disabled", name, cause };
    if (skill.state === "empty" || skill.state === "unreadable") return { kind: "invalid", name, cause };
    if (!runsHere(skill)) return { kind: "missing", name, cause };
    const text = readSkillText(skill.path);
    if (text instanceof UnreadableFile) return { kind: "invalid", name, cause: text.message };
    return { kind: "loaded", skill, text };
  }

  #current(fresh: boolean): Scan {
    const settings = this.settings();
    const started = performance.now();
    if (!fresh && this.#scan?.settings === settings && started < this.#scan.goodUntil) return this.#scan;

    const files = new Map<string, SkillFile>();
    const scan: Scan = { settings, skills: [], looseFiles: new Map(), goodUntil: 0 };
    const owners = new Map<string, string>();
    const add = (root: string, relative: string, file: SkillFile): void => {
      const path = join(root, relative, "SKILL.md");
      const verdict = judge(path, file, owners.get(file.header.name), this.#disabled(settings), this.platform);
      // A broken copy does not hide a sound one.
      if (verdict.state === "enabled") owners.set(file.header.name, path);
      files.set(path, file);
      scan.skills.push({ ...file.header, ...verdict, path, relative, category: dirname(relative).replace(/^\.$/, "") });
    };
    for (const root of skillRoots(settings)) {
      const { files: found, closed } = walk(root);
      for (const relative of found) {
        if (basename(relative) === "SKILL.md") add(root, dirname(relative), this.#read(join(root, relative)));
        else if (relative.endsWith(".md") && !scan.looseFiles.has(relative))
          scan.looseFiles.set(relative, join(root, relative));
      }
      for (const { folder, why } of [...closed, ...misnamed(root, found)]) {
        add(root, folder, { stamp: "", header: parseSkill("", basename(join(root, folder))), unreadable: why });
      }
    }
    scan.goodUntil = performance.now() + Math.min(LONGEST_REUSE, (performance.now() - started) * REUSE_FACTOR);
    this.#files = files;
    this.#scan = scan;
    return scan;
  }

  #read(path: string): SkillFile {
    const stamp = fileStamp(path);
    const known = this.#files.get(path);
    if (known?.stamp === stamp) return known;
    const text = readSkillText(path);
    const folderName = basename(dirname(path));
    if (typeof text === "string") return { stamp, header: parseSkill(text, folderName) };
    // What can still be made out gives the skill its name, so that it is reported as garbled and not as missing.
    const remains = readSkillText(path, true);
    const header = parseSkill(typeof remains === "string" ? remains : "", known?.header.name ?? folderName);
    return { stamp, header: { ...header, description: "" }, unreadable: text.message };
  }

  #disabled({ config: { skills } }: Settings): Map<string, string> {
    const here = (this.platform && skills.platform_disabled[this.platform]) || [];
    return new Map([
      ...here.map((name) => [name, `skills.platform_disabled.${this.platform}`] as const),
      ...skills.disabled.map((name) => [name, "skills.disabled"] as const),
    ]);
  }
}

/** Folders that would be skills if their file's name were in the right case. */
function misnamed(root: string, files: readonly string[]): Walk["closed"] {
  const isInSkill = (file: string): boolean =>
    files.some((other) => basename(other) === "SKILL.md" && file.startsWith(other.slice(0, -"SKILL.md".length)));
  return files
    .filter((file) => /\/skill\.md$/i.test(file) && !file.endsWith("SKILL.md") && !isInSkill(file))
    .map((file) => ({
      folder: dirname(file),
      why: `${join(root, file)} must be named SKILL.md, in exactly that case`,
    }));
}

function readSkillText(path: string, lenient = false): string | UnreadableFile {
  try {
    const text = readText(path, { lenient });
    if (text === undefined) return new UnreadableFile(path, "is gone, or is a link that leads nowhere");
    return text.includes("\0") && !lenient ? new UnreadableFile(path, "is not UTF-8 text (it holds NUL bytes)") : text;
  } catch (error) {
    if (error instanceof UnreadableFile) return error;
    throw error;
  }
}

function judge(
  path: string,
  file: SkillFile,
  owner: string | undefined,
  disabled: Map<string, string>,
  platform: string | undefined,
): Pick<Skill, "state" | "reason"> {
  const { header } = file;
  if (file.unreadable) return { state: "unreadable", reason: file.unreadable };
  if (!header.hasBody) return { state: "empty", reason: `${path} is empty: it holds no instructions` };
  if (disabled.has(header.name)) return { state: "disabled", reason: `it is disabled by ${disabled.get(header.name)}` };
  if (!runsHere(header)) return { state: "hidden", reason: `it is only for ${header.platforms.join(", ")}` };
  if (owner) return { state: "shadowed", reason: `${owner} has the same name and comes first` };
  if (header.environments.length > 0 && !header.environments.some((name) => isCurrentEnvironment(name, platform))) {
    return { state: "hidden", reason: `it is listed only in ${header.environments.join(", ")}` };
  }
  return { state: "enabled" };
}

function isCurrentEnvironment(name: string, platform: string | undefined): boolean {
  if (name === "docker") return existsSync("/.dockerenv");
  return name === "s6" ? existsSync("/run/s6") : name !== "kanban" || platform === "kanban";
}

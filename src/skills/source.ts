import {
  type Dirent,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, relative, resolve, sep } from "node:path";
import { execa } from "execa";
import { hasCode, UserError } from "../base/errors.ts";
import { MASK } from "../base/secrets.ts";
import { oneLine } from "../base/text.ts";
import { MINUTE } from "../base/time.ts";
import { expandTilde } from "../home/paths.ts";
import { isSkipped } from "./walk.ts";

const MAX_FILES = 5000;
const MAX_BYTES = 50 * 1024 * 1024;
const CLONE_PATIENCE = 5 * MINUTE;
const GIT_ADDRESS = /^((https?|ssh|git|file):\/\/|\w[\w.-]*@\w[\w.-]*:)[^-]/;
/** What the address bar shows for a folder of a repository on GitHub or GitLab. */
const FOLDER_PAGE = /^(https?:\/\/[^/]+\/[^/]+\/.+?)(?:\/-)?\/(?:tree|blob)\/([^/]+)\/?(.*)$/;

export interface SourceFile {
  /** From the skill's folder. */
  path: string;
  bytes: Buffer;
  executable: boolean;
}

/** It is held in memory, so that what is installed is what was shown. */
export interface SourceSkill {
  /** From the source's top. */
  folder: string;
  /** Its name, unless SKILL.md gives one. */
  folderName: string;
  files: SourceFile[];
}

function withoutCredentials(text: string): string {
  return text.replace(/(https?:\/\/)[^\s/@]+@/g, `$1${MASK}@`);
}

/** The skills in a folder, or at a git address. `ADDRESS#folder` picks a part of the repository. */
export async function fetchSkills(source: string): Promise<SourceSkill[]> {
  const local = resolve(expandTilde(source));
  const isBareRepository = existsSync(join(local, "HEAD")) && existsSync(join(local, "objects"));
  if (existsSync(local) && !isBareRepository) {
    const folder = basename(local) === "SKILL.md" ? join(local, "..") : local;
    return readSkills(folder, "", basename(folder));
  }
  const [typed = "", part = ""] = source.split(/#(.*)/s);
  const [, address = isBareRepository ? `file://${local}` : typed, branch, pagePart] = FOLDER_PAGE.exec(typed) ?? [];
  if (!GIT_ADDRESS.test(address)) {
    throw new UserError(
      `${withoutCredentials(source)} is neither a folder nor a git address such as https://host/owner/repo.git.`,
    );
  }
  const clone = mkdtempSync(join(tmpdir(), "kerux-skill-"));
  try {
    await cloneInto(clone, address, branch);
    return readSkills(clone, (part || pagePart || "").replace(/\/?SKILL\.md$/, ""), basename(address, ".git"));
  } finally {
    rmSync(clone, { recursive: true, force: true });
  }
}

async function cloneInto(folder: string, address: string, branch: string | undefined): Promise<void> {
  const options = ["--quiet", "--depth=1", "--no-recurse-submodules", ...(branch ? [`--branch=${branch}`] : [])];
  const result = await execa("git", ["clone", ...options, "--", address, folder], {
    // No transport that runs a command, and no question that nobody would see.
    env: {
      GIT_ALLOW_PROTOCOL: "https:http:ssh:git:file",
      ...(process.stdin.isTTY ? {} : { GIT_TERMINAL_PROMPT: "0" }),
    },
    ...{ stdin: "ignore", timeout: CLONE_PATIENCE, reject: false },
  });
  if (!result.failed) return;
  if (hasCode(result, "ENOENT")) throw new UserError("git is not installed. Install it, or give a folder.");
  const why = result.timedOut ? "it took longer than 5 minutes" : oneLine(result.stderr);
  throw new UserError(withoutCredentials(`git could not clone ${address}: ${why}`));
}

function readSkills(top: string, part: string, topName: string): SourceSkill[] {
  const root = realpathSync(top);
  const inside = (path: string): string => {
    const real = existsSync(path) ? realpathSync(path) : "";
    const isInside = (real + sep).startsWith(root + sep) && !relative(root, real).split(sep).includes(".git");
    if (isInside) return real;
    throw new UserError(`Nothing was installed: ${relative(root, path)} is missing, or leads out of the source.`);
  };
  if (!statSync(inside(join(root, part))).isDirectory())
    throw new UserError(`${part || top} is a file. Give the folder that holds SKILL.md.`);

  let [count, size] = [0, 0];
  /** A link within the source is copied as what it leads to. */
  const filesIn = (folder: string, prefix: string, above: string[]): SourceFile[] => {
    if (above.includes(folder)) throw new UserError(`Nothing was installed: the link ${prefix} leads in a circle.`);
    return entriesOf(folder).flatMap(({ name }): SourceFile[] => {
      const real = inside(join(folder, name));
      const stats = statSync(real);
      [count, size] = [count + 1, size + stats.size];
      if (count > MAX_FILES || size > MAX_BYTES)
        throw new UserError(`Nothing was installed: the source has over ${MAX_FILES} files or over 50 MiB.`);
      if (stats.isDirectory()) return filesIn(real, `${prefix}${name}/`, [...above, folder]);
      if (!stats.isFile()) throw new UserError(`Nothing was installed: ${prefix}${name} is not a regular file.`);
      return [{ path: prefix + name, bytes: readFileSync(real), executable: (stats.mode & 0o100) !== 0 }];
    });
  };
  const skillsIn = (folder: string): SourceSkill[] => {
    const entries = entriesOf(folder);
    if (!entries.some(({ name }) => name === "SKILL.md"))
      return entries.flatMap((entry) => (entry.isDirectory() ? skillsIn(join(folder, entry.name)) : []));
    const folderName = folder === root ? topName : basename(folder);
    return [{ folder: relative(root, folder), folderName, files: filesIn(folder, "", []) }];
  };
  return skillsIn(inside(join(root, part)));
}

function entriesOf(folder: string): Dirent[] {
  const entries = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !isSkipped(name));
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}

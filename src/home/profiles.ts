import { cpSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import { editFile } from "./edit.ts";
import { DEFAULT_PROFILE, type Home, homeOf, PROFILE_NAME, stickyProfile } from "./paths.ts";

const RESERVED = ["hermes", "default", "test", "tmp", "root", "sudo"];
const FOLDERS = ["memories", "sessions", "skills", "skins", "logs", "plans", "workspace", "cron", "home"];
const CLONED = ["config.yaml", ".env", "SOUL.md", "memories/MEMORY.md", "memories/USER.md", "skills"];

export function createProfile(root: string, name: string, cloneFrom: Home | undefined): Home {
  if (!PROFILE_NAME.test(name)) {
    throw new UserError(
      `"${name}" cannot name a profile. Use up to 64 lower-case letters, digits, - and _, starting with a letter or digit.`,
    );
  }
  if (RESERVED.includes(name)) throw new UserError(`"${name}" is reserved. Choose another name.`);
  const home = homeOf(root, name);
  if (existsSync(home.dir)) throw new UserError(`Profile "${name}" already exists, in ${home.dir}.`);

  for (const folder of FOLDERS) mkdirSync(join(home.dir, folder), { recursive: true, mode: 0o700 });
  for (const file of cloneFrom ? CLONED : []) {
    const from = join(cloneFrom?.dir ?? "", file);
    if (existsSync(from)) cpSync(from, join(home.dir, file), { recursive: true, dereference: file !== "skills" });
  }
  return home;
}

export async function useProfile(home: Home): Promise<void> {
  const path = join(home.root, "active_profile");
  if (home.profile === DEFAULT_PROFILE) rmSync(path, { force: true });
  else await editFile(path, () => `${home.profile}\n`);
}

export async function removeProfile(home: Home): Promise<void> {
  if (stickyProfile(home.root) === home.profile) await useProfile(homeOf(home.root, DEFAULT_PROFILE));
  rmSync(home.dir, { recursive: true });
}

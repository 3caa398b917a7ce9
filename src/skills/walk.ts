import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { hasCode, messageOf } from "../base/errors.ts";

export const SUPPORT_FOLDERS: readonly string[] = ["references", "templates", "scripts", "assets"];

const SKIPPED = new Set([
  ...[".git", ".github", ".hub", ".archive", ".venv", "venv", "node_modules", "site-packages"],
  ...["__pycache__", ".tox", ".nox", ".pytest_cache", ".mypy_cache", ".ruff_cache"],
]);

export function isSkipped(folderName: string): boolean {
  return SKIPPED.has(folderName);
}

export interface Walk {
  /** Relative paths, sorted. */
  files: string[];
  /** Folders that could not be listed, with the reason. */
  closed: { folder: string; why: string }[];
}

/** The files under `root`, following symlinks, but not into a skill's support folders. A missing root has none. */
export function walk(root: string): Walk {
  const result: Walk = { files: [], closed: [] };
  const visit = (relative: string, ancestors: readonly string[], realPath?: string): void => {
    const folder = join(root, relative);
    try {
      const real = realPath ?? realpathSync.native(folder);
      // A link back to a folder above would never end.
      if (ancestors.includes(real)) return;
      const entries = readdirSync(folder, { withFileTypes: true });
      const isSkill = entries.some(({ name }) => name === "SKILL.md");
      for (const entry of entries) {
        const path = relative ? `${relative}/${entry.name}` : entry.name;
        const isLink = entry.isSymbolicLink();
        if (!(isLink ? statOrNothing(join(root, path)) === "folder" : entry.isDirectory())) result.files.push(path);
        else if (!SKIPPED.has(entry.name) && !(isSkill && SUPPORT_FOLDERS.includes(entry.name))) {
          visit(path, [...ancestors, real], isLink ? undefined : join(real, entry.name));
        }
      }
    } catch (error) {
      if (!hasCode(error, "ENOENT", "ENOTDIR")) result.closed.push({ folder: relative, why: messageOf(error) });
    }
  };
  if (statOrNothing(root)) visit("", []);
  result.files.sort();
  return result;
}

function statOrNothing(path: string): "folder" | "other" | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && (stats.isDirectory() ? "folder" : "other");
  } catch (error) {
    // Whoever opens it next meets the same error, and reports it under the right name.
    if (hasCode(error, "ELOOP", "EACCES", "ENOTDIR")) return "other";
    throw error;
  }
}

import { join } from "node:path";
import { readText, UnreadableFile } from "../base/files.ts";
import type { Problem } from "../base/findings.ts";
import type { Settings } from "../home/settings.ts";

/** What the agent knows before a turn begins. */
export interface StandingContext {
  soul: string | undefined;
  memory: string[];
  user: string[];
  /** Files that exist and could not be read. */
  problems: Problem[];
}

/** Entries stand between lines that hold only `§`. */
export function parseEntries(text: string): string[] {
  const entries = text
    .replaceAll("\r\n", "\n")
    .split(/^§$/m)
    .map((entry) => entry.trim());
  return [...new Set(entries.filter(Boolean))];
}

export function readStandingContext({ home, config }: Settings): StandingContext {
  const problems: Problem[] = [];
  const read = (file: string): string => {
    try {
      return readText(join(home.dir, file)) ?? "";
    } catch (error) {
      if (!(error instanceof UnreadableFile)) throw error;
      problems.push({ finding: "memory.unreadable", subject: file, evidence: error.message });
      return "";
    }
  };
  return {
    soul: read("SOUL.md").trim() || undefined,
    memory: config.memory.memory_enabled ? parseEntries(read("memories/MEMORY.md")) : [],
    user: config.memory.user_profile_enabled ? parseEntries(read("memories/USER.md")) : [],
    problems,
  };
}

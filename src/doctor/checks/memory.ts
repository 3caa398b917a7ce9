import { join } from "node:path";
import { readText } from "../../base/files.ts";
import { countCharacters } from "../../base/text.ts";
import { readStandingContext } from "../../memory/context.ts";
import type { Check, Observation } from "../types.ts";

const FILES = [
  { part: "memory", file: "MEMORY.md", key: "memory.memory_char_limit", usual: 2200 },
  { part: "user", file: "USER.md", key: "memory.user_char_limit", usual: 1375 },
] as const;

export const memoryFiles: Check = {
  name: "memory files",
  ids: ["memory.over_limit", "memory.unreadable"],
  run(profile) {
    const context = readStandingContext(profile.settings());
    const full = FILES.flatMap(({ part, file, key, usual }): Observation[] => {
      // It is empty, unreadable or switched off.
      if (context[part].length === 0) return [];
      const path = join(profile.home.dir, "memories", file);
      const length = countCharacters((readText(path) ?? "").replaceAll("\r\n", "\n").trim());
      const limit = Number(profile.setting(key)) || usual;
      const evidence = [`${path} has ${length} characters, and ${key} is ${limit}`];
      const remedy = `Shorten ${file}, or run \`kerux config set ${key} ${Math.ceil((length * 1.25) / 100) * 100}\`.`;
      return length > limit ? [{ id: "memory.over_limit", subject: file, evidence, remedy }] : [];
    });
    return [
      ...full,
      ...context.problems.map(({ finding, subject, evidence }) => ({ id: finding, subject, evidence: [evidence] })),
    ];
  },
};

import { readText } from "../../base/files.ts";
import { countCharacters } from "../../base/text.ts";
import { readStandingContext } from "../../memory/context.ts";
import { memoryFile, TARGETS } from "../../memory/files.ts";
import { readProjectContext } from "../../memory/project.ts";
import { mainWindow } from "../../models/window.ts";
import { workingFolder } from "../../tools/cwd.ts";
import { observed } from "../evidence/quote.ts";
import type { Check, Observation } from "../types.ts";

export const memoryFiles: Check = {
  name: "memory files",
  ids: ["memory.over_limit", "memory.unreadable", "memory.blocked", "memory.context_cut"],
  run(profile) {
    const settings = profile.settings();
    const context = readStandingContext(settings, mainWindow(settings));
    const full = TARGETS.flatMap((target): Observation[] => {
      // It is empty, unreadable or switched off.
      if (!context[target].text) return [];
      const file = memoryFile(settings, target);
      const size = countCharacters((readText(file.path) ?? "").replaceAll("\r\n", "\n").trim());
      const evidence = [`${file.path} has ${size} characters, and ${file.limitKey} is ${file.limit}`];
      const remedy = `Shorten ${file.name}, or run \`kerux config set ${file.limitKey} ${Math.ceil((size * 1.25) / 100) * 100}\`.`;
      return size > file.limit ? [{ id: "memory.over_limit", subject: file.name, evidence, remedy }] : [];
    });
    const project = readProjectContext(settings, mainWindow(settings), workingFolder(settings, undefined));
    const problems = [...context.problems, ...project.problems];
    return [...full, ...problems.map(observed)];
  },
};

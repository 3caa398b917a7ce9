import { existsSync } from "node:fs";
import { join } from "node:path";
import { REPO } from "./program.js";

/** A reporter that ends a run by naming the tests that did not run, since a count alone hides what is unproven. */
export default class Skipped {
  onInit(vitest) {
    this.vitest = vitest;
  }

  onTestRunEnd(modules) {
    if (this.vitest.getGlobalTestNamePattern()) return;
    const lines = modules.flatMap((module) =>
      Array.from(module.children.allTests("skipped"), (test) => {
        const { note } = test.result();
        return `  ${module.relativeModuleId} (${module.project.name}): ${test.fullName}${note ? ` [${note}]` : ""}`;
      }),
    );
    if (lines.length === 0) return;
    if (!existsSync(join(REPO, "../shared/field-files")))
      lines.push("../shared/field-files is not there, so the tests of other people's published files are among these.");
    this.vitest.logger.log(["Skipped:", ...lines].join("\n"));
  }
}

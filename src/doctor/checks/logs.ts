import { statfsSync } from "node:fs";
import { basename } from "node:path";
import { isAtLeast, parseLevel } from "../../base/log-record.ts";
import { formatBytes, plural } from "../../base/text.ts";
import { LOG_NAMES } from "../../hermes/log.ts";
import { whatToStop } from "../repairs/in-use.ts";
import { stripNulBytes } from "../repairs/text.ts";
import type { Check, InstallCheck, Observation } from "../types.ts";

const LEAST_FREE_BYTES = 256_000_000;

export const logsAreText: Check = {
  name: "NUL bytes in logs",
  ids: ["logs.nul_bytes"],
  async run(profile) {
    return [...(await profile.logScans())].flatMap(([file, { nulBytes, firstNulLine }]): Observation[] => {
      if (nulBytes === 0 || !LOG_NAMES.includes(basename(file))) return [];
      const repair = {
        summary: `Strip ${plural(nulBytes, "NUL byte")} from ${file}`,
        files: [file],
        // A writer would go on appending to the old file, and those lines would be lost.
        obstacle: () => whatToStop(file, [profile]),
        apply: () => stripNulBytes(file).then(() => undefined),
      };
      return [
        {
          id: "logs.nul_bytes",
          subject: basename(file),
          evidence: [`${file} holds ${plural(nulBytes, "NUL byte")}, from line ${firstNulLine} or soon after`],
          repair,
        },
      ];
    });
  },
};

export const logLevel: Check = {
  name: "log level",
  ids: ["logs.level_masking"],
  run(profile) {
    const { config, sourceOf } = profile.settings();
    const evidence = [`${sourceOf(["logging", "level"])}: logging.level is ${config.logging.level.toUpperCase()}`];
    return isAtLeast(parseLevel(config.logging.level) ?? "info", "warn")
      ? [{ id: "logs.level_masking", subject: "logging.level", evidence }]
      : [];
  },
};

export const diskSpace: InstallCheck = {
  name: "disk space",
  ids: ["disk.low"],
  run({ scope: { root } }) {
    const { bavail, bsize } = statfsSync(root);
    return bavail * bsize < LEAST_FREE_BYTES
      ? [{ id: "disk.low", subject: root, evidence: [`The disk of ${root} has ${formatBytes(bavail * bsize)} free`] }]
      : [];
  },
};

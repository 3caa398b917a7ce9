import { statSync } from "node:fs";
import { join } from "node:path";
import { procFile } from "../../base/processes.ts";
import { isSecretName } from "../../base/secrets.ts";
import { shellWord } from "../../base/text.ts";
import { envLayer } from "../../home/layers.ts";
import { secretsIn } from "../../home/settings.ts";
import type { Check, Observation } from "../types.ts";

export const envFile: Check = {
  name: ".env",
  ids: ["env.invalid_line", "env.differs"],
  async run(profile, skip) {
    const { file, values, notices } = envLayer(profile.home.env, process.env);
    const found: Observation[] = [];
    if (notices.length > 0)
      found.push({ id: "env.invalid_line", subject: ".env", evidence: notices.map(({ message }) => message) });

    const pid = (await profile.hermes())?.pid ?? profile.kerux()?.pid;
    const environment = pid ? procFile(pid, "environ") : "";
    if (environment === undefined) skip(`the environment of pid ${pid} cannot be read`);
    const pairs = Array.from((environment ?? "").matchAll(/([^\0=]+)=([^\0]*)/g));
    const differing = pairs.filter(([, name = "", value]) => isSecretName(name) && (values[name] ?? value) !== value);
    const evidence = differing.map(([, name]) => `${name} in the environment of pid ${pid} is not the one in ${file}`);
    return evidence.length > 0 ? [...found, { id: "env.differs", subject: ".env", evidence }] : found;
  },
};

export const secretsArePrivate: Check = {
  name: "file modes",
  ids: ["env.permissions"],
  run(profile) {
    const { env, subscriptions, config, dir } = profile.home;
    const configHasSecrets = "fault" in profile.reading() || secretsIn(profile.written().data).length > 0;
    const files = [env, subscriptions, join(dir, "auth.json"), ...(configHasSecrets ? [config] : [])];
    const modeOf = (file: string): number => (statSync(file, { throwIfNoEntry: false })?.mode ?? 0) & 0o777;
    const open = files.filter((file) => modeOf(file) & 0o044);
    const evidence = open.map((file) => `${file} has mode ${modeOf(file).toString(8)}`);
    return open.length > 0
      ? [
          {
            id: "env.permissions",
            subject: "files",
            evidence,
            remedy: `Run \`chmod 600 ${open.map(shellWord).join(" ")}\`.`,
          },
        ]
      : [];
  },
};

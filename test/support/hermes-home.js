import { cpSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";

/** Copies a home that Hermes wrote. `rewrite` may change each config.yaml. */
export function copyHermesHome(home, version, rewrite = (text) => text) {
  cpSync(join(import.meta.dirname, "../fixtures/hermes-homes", version), home.dir, { recursive: true });
  for (const file of readdirSync(home.dir, { recursive: true })) {
    if (file.endsWith("dot-env")) renameSync(home.path(file), home.path(file.replace(/dot-env$/, ".env")));
    if (file.endsWith("config.yaml")) home.write(file, rewrite(home.read(file)));
  }
}

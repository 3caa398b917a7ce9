import { join } from "node:path";
import { UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { lazy } from "../../base/records.ts";
import { createMask, isSecretName, type Mask, maskKeyShapes } from "../../base/secrets.ts";
import { DASHBOARD_UNIT, type NoSystemd, showUnit, type Unit } from "../../hermes/units.ts";
import { DEFAULT_PROFILE, existingHome, type Home, homeOf, listProfiles } from "../../home/paths.ts";
import { secretsIn } from "../../home/settings.ts";
import type { Scope } from "../types.ts";
import { type Probe, probe } from "./probe.ts";
import { orNoSystemd, ProfileEvidence } from "./profile.ts";

/** All that the checks may know of a root home and the machine around it. */
export class Install {
  readonly profiles: ProfileEvidence[];
  /** The profiles that were asked about. */
  readonly examined: ProfileEvidence[];
  readonly main: ProfileEvidence;
  readonly #probes = new Map<string, Promise<Probe>>();

  constructor(readonly scope: Scope) {
    const sibling = (name: string): ProfileEvidence | undefined =>
      this.profiles.find((profile) => profile.name === name);
    if (scope.profile) existingHome(scope.root, scope.profile);
    this.profiles = listProfiles(scope.root).map(
      (name) => new ProfileEvidence(homeOf(scope.root, name), scope, sibling),
    );
    this.examined = this.profiles.filter(({ name }) => name === (scope.profile ?? name));
    this.main = sibling(DEFAULT_PROFILE) as ProfileEvidence;
  }

  readonly dashboardUnit = lazy(
    async (): Promise<Unit | NoSystemd | undefined> =>
      this.main.usedByHermes() ? orNoSystemd(showUnit(DASHBOARD_UNIT)) : undefined,
  );

  /** A dashboard's public `/api/status`. */
  dashboardStatus(origin: string): Promise<Probe> {
    this.main.needNetwork();
    const url = `${origin.replace(/\/+$/, "")}/api/status`;
    const asking = this.#probes.get(url) ?? probe(url);
    this.#probes.set(url, asking);
    return asking;
  }

  /** The profiles whose settings can be read. */
  get readable(): ProfileEvidence[] {
    return this.profiles.filter((profile) => "settings" in profile.reading());
  }

  /** Hides every profile's secrets. It works from the files' text as well, since they may not parse. */
  readonly mask: () => Mask = lazy(() => {
    const parsed = this.readable.flatMap((profile) =>
      secretsIn({ ...profile.settings().data, ...profile.settings().env }),
    );
    const known = createMask([...parsed, ...this.profiles.flatMap(({ home }) => secretsInFiles(home))]);
    return (text) => maskKeyShapes(known(text));
  });
}

/** What looks like a secret in a profile's files, whether they parse or not. */
export function secretsInFiles(home: Home): string[] {
  return [home.env, home.config, home.subscriptions, join(home.dir, "auth.json")].flatMap(secretsInText);
}

function secretsInText(path: string): string[] {
  try {
    const pairs = (readText(path, { lenient: true }) ?? "").matchAll(
      /([\w-]+)["']?[ \t]*[:=][ \t]*["']?(?=([^\s"',}]+))/g,
    );
    return Array.from(pairs).flatMap(([, name = "", value = ""]) =>
      isSecretName(name) && !/^(\$\{|INSECURE_NO_AUTH$)/.test(value) ? [value] : [],
    );
  } catch (error) {
    // Nothing of a file that cannot be read is ever quoted.
    if (error instanceof UserError) return [];
    throw error;
  }
}

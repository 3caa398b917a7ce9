import { existsSync } from "node:fs";
import { UserError } from "../../base/errors.ts";
import { areaOf, FINDING_IDS } from "../../base/findings.ts";
import { didYouMean } from "../../base/text.ts";
import { type Aim, createAim } from "../../doctor/aim.ts";
import type { Scope } from "../../doctor/types.ts";
import { expandTilde, type HomeChoice, locateRoot } from "../../home/paths.ts";

export interface ScopeOptions extends HomeChoice {
  only?: string[];
  skip?: string[];
  deep?: boolean;
  offline?: boolean;
}

/** Someone who runs only Hermes should not have to say where it is. */
export function orHermesHome<T extends HomeChoice>(choice: T): T {
  const hasOwn = choice.home || process.env.KERUX_HOME || existsSync(expandTilde("~/.kerux"));
  return hasOwn ? choice : { ...choice, home: process.env.HERMES_HOME || "~/.hermes" };
}

export function scopeOf(options: ScopeOptions): Scope {
  const { root, profile } = locateRoot(orHermesHome(options));
  if (!existsSync(root)) throw new UserError(`There is no home at ${root}. Give one with --home.`);
  const [only, skip] = [options.only, options.skip].map((lists) =>
    lists?.flatMap((list) => list.split(",")).map(checked),
  );
  const isAmong = (id: string, names: string[]): boolean => names.includes(id) || names.includes(areaOf(id));
  return {
    root,
    profile: options.profile ?? profile,
    deep: options.deep ?? false,
    offline: options.offline ?? false,
    wants: (id) => (!only || isAmong(id, only)) && !isAmong(id, skip ?? []),
  };
}

export function aimAt({ root }: Scope, choice: HomeChoice): Aim {
  return createAim(root, { namesHome: !!orHermesHome(choice).home });
}

function checked(typed: string): string {
  const name = typed.trim();
  const known = [...FINDING_IDS, ...FINDING_IDS.map(areaOf)];
  if (known.includes(name)) return name;
  throw new UserError(
    `"${name}" is neither a finding's id nor an area.${didYouMean(name, known)} \`kerux doctor explain\` lists them.`,
  );
}

import { UserError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { isNearby } from "../../base/network.ts";
import { didYouMean, oneLine } from "../../base/text.ts";
import type { Settings } from "../../home/settings.ts";
import { BACKENDS } from "./backends/index.ts";
import { addressOf, isSetUp, problemOf } from "./backends/setup.ts";
import type { Backend } from "./backends/types.ts";

/** The name of Kerux's own way to read a page. */
const BUILT_IN = "builtin";

export type Ability = "search" | "extract";

export interface Choice {
  name: string;
  /** Absent for the built-in reader, and for a name that means nothing. */
  backend?: Backend | undefined;
  /** The setting that names it. */
  namedBy?: string | undefined;
  /** Why it cannot work. It is then reported, and not tried. */
  problem?: string | undefined;
}

export interface Failure {
  backend: string;
  error: string;
}

/** What to try, in order: those that the settings name, then those that are set up, then the keyless one. Never empty. */
export function choicesFor(ability: Ability, settings: Settings): Choice[] {
  const { web } = settings.config;
  const keyless = ability === "extract" ? [BUILT_IN] : [];
  const able = BACKENDS.filter((backend) => backend[ability]);
  const names = [...able.map(({ name }) => name), ...keyless];
  const all = [...BACKENDS.map(({ name }) => name), BUILT_IN];
  const choose = (name: string, namedBy?: string): Choice => {
    const backend = able.find((each) => each.name === name);
    if (names.includes(name)) return { name, namedBy, backend, problem: backend && problemOf(backend, settings) };
    const hint = didYouMean(name, names) || ` Use one of ${names.join(", ")}.`;
    return { name, namedBy, problem: `${namedBy} names it, but Kerux has no such back end to ${ability} with.${hint}` };
  };

  const [own, shared] = [web[`${ability}_backend`], web.backend].map((name) => name?.trim().toLowerCase());
  // `web.backend` may well name one that has only the other ability.
  const isShared = !!shared && (names.includes(shared) || !all.includes(shared));
  const choices = [
    ...(own ? [choose(own, `web.${ability}_backend`)] : []),
    ...(isShared ? [choose(shared, "web.backend")] : []),
    ...able.filter((backend) => !backend.byNameOnly && isSetUp(backend, settings)).map(({ name }) => choose(name)),
    ...keyless.map((name) => choose(name)),
  ].filter(({ name }, at, list) => list.findIndex((each) => each.name === name) === at);
  return web.fallback ? choices : choices.slice(0, 1);
}

/** A service on the internet cannot reach a private address, and has no business knowing it. */
export function choicesForPrivate(settings: Settings): Choice[] {
  const near = choicesFor("extract", settings).filter(
    ({ backend, problem }) => !backend || problem || isNearby(new URL(addressOf(backend, settings)).hostname),
  );
  return near.length > 0 ? near : [{ name: BUILT_IN }];
}

/**
 * Tries each choice until one answers.
 * @throws UserError with every reason, when none does.
 */
export async function firstToAnswer<T>(
  choices: readonly Choice[],
  { settings, log, signal }: { settings: Settings; log: Log; signal: AbortSignal },
  ask: (choice: Choice) => Promise<T>,
): Promise<{ answer: T; credit: { backend: string; failed?: Failure[] } }> {
  const failed: Failure[] = [];
  for (const choice of choices) {
    try {
      if (choice.problem) throw new UserError(choice.problem);
      return { answer: await ask(choice), credit: { backend: choice.name, ...(failed.length > 0 && { failed }) } };
    } catch (cause) {
      signal.throwIfAborted();
      if (!(cause instanceof UserError)) throw cause;
      const error = oneLine(settings.mask(cause.message), 600);
      // The built-in reader fails for faults of the page, which the operator can do nothing about.
      if (choice.name !== BUILT_IN) log.warn(`The web back end ${choice.name} failed. ${error}`);
      failed.push({ backend: choice.name, error });
    }
  }
  throw new UserError(failed.map(({ backend, error }) => `${backend}: ${error}`).join("\n"));
}

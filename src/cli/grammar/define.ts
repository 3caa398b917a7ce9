import { type Command, InvalidArgumentError } from "commander";
import { LEVELS, type Level, parseLevel } from "../../base/log-record.ts";
import { parseDuration } from "../../base/time.ts";
import { lockEditsIn } from "../../home/edit-lock.ts";

/** A handler takes the options, the global ones included, and then the arguments. */
type Handler = (options: never, ...args: never[]) => unknown;

export function define<M>(parent: Command, load: () => Promise<M>) {
  return (usage: string, description: string, pick: (module: M) => Handler): Command =>
    parent
      .command(usage)
      .description(description)
      .action(async function (this: Command) {
        const options = this.optsWithGlobals();
        lockEditsIn(async () => (await import("../../home/ledger-place.ts")).chosenDatabase(options));
        await pick(await load())(options as never, ...(this.processedArgs as never[]));
      });
}

export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError("Write it like 90s, 30m, 2h or 7d.");
  return ms;
}

export function count(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

export function atLeastOne(number: number): number {
  if (number < 1) throw new InvalidArgumentError("It must be at least 1.");
  return number;
}

export const positiveCount = (text: string): number => atLeastOne(count(text));

export function since(text: string): number {
  const ago = parseDuration(text);
  // A date alone would be read as UTC, and a date with a time as local.
  const time =
    ago === undefined ? Date.parse(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00` : text) : Date.now() - ago;
  if (Number.isNaN(time) || (ago === undefined && !/^\d{4}-/.test(text))) {
    throw new InvalidArgumentError('Write it like 30m, 2h or "2026-05-01 08:00".');
  }
  return time;
}

export function level(text: string): Level {
  const parsed = parseLevel(text);
  if (!parsed) throw new InvalidArgumentError(`Use one of ${LEVELS.join(", ")}.`);
  return parsed;
}

export const JSON_FLAG = ["--json", "print JSON"] as const;
export const SAVE_FLAG = ["--save <file>", "keep the figures, to compare with later"] as const;
export const COMPARE_FLAG = ["--compare <file>", "show what has changed since those figures were saved"] as const;
export const REVEAL_FLAG = ["--reveal", "show secrets instead of masking them"] as const;

export function group(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description);
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

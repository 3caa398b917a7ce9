import type { Argument, Command, Option } from "commander";

// A script walks the words that are typed so far to a place in the grammar, and then offers what may stand there.

export type Word = readonly [word: string, description: string];

/** Listed words, or what the shell must look up. */
export type Offer = readonly Word[] | "files" | "folders" | "profiles";

export interface Grammar {
  /** From a command and the next word, aliases included, to the subcommand: `kerux mcp ls` to `kerux mcp list`. */
  moves: [from: string[], to: string][];
  /** A command and a flag that takes the next word as its value. */
  valued: string[];
  /**
   * The first match counts. A place is a command and then a valued flag, or `-` where a flag is being typed, or `#N`
   * for its argument N. `*` matches anything.
   */
  offers: [places: string[], offer: Offer][];
  /** Offered with every command's own flags. */
  commonFlags: Word[];
}

const BY_PLACEHOLDER: Record<string, Offer> = {
  file: "files",
  path: "files",
  program: "files",
  source: "files",
  dir: "folders",
  folder: "folders",
  profile: "profiles",
};

const bare = (words: readonly string[]): Word[] => words.map((word) => [word, ""]);
const flagsOf = ({ short, long }: Option): string[] => [short ?? [], long ?? []].flat();
const wordsOf = (options: readonly Option[]): Word[] =>
  options.flatMap((option) => (option.hidden ? [] : flagsOf(option).map((flag): Word => [flag, option.description])));

/** @param special by place, what the grammar alone does not tell. */
export function grammarOf(program: Command, special: Grammar["offers"]): Grammar {
  const commonFlags: Word[] = [...wordsOf(program.options), ["--help", "show the help"]];
  const grammar: Grammar = { moves: [], valued: [], offers: [...special], commonFlags };

  const addValue = (places: string[], placeholder: string, { argChoices }: Option | Argument): void => {
    const offer = argChoices ? bare(argChoices) : BY_PLACEHOLDER[placeholder];
    if (offer) grammar.offers.push([places, offer]);
  };
  const addValued = (at: string, command: Command): void => {
    for (const option of command.options.filter(({ required }) => required)) {
      const places = flagsOf(option).map((flag) => `${at} ${flag}`);
      grammar.valued.push(...places);
      addValue(places, option.long === "--profile" ? "profile" : (/<(\w+)/.exec(option.flags)?.[1] ?? ""), option);
    }
  };
  const visit = (command: Command, at: string): void => {
    // The program's own flags may stand anywhere.
    addValued(command === program ? "*" : at, command);
    if (command !== program && command.options.length > 0) grammar.offers.push([[`${at} -`], wordsOf(command.options)]);
    for (const [index, argument] of command.registeredArguments.entries())
      addValue([`${at} #${argument.variadic ? "*" : index}`], argument.name(), argument);
    if (command.commands.length > 0)
      grammar.offers.push([[`${at} #0`], command.commands.map((sub) => [sub.name(), sub.description()])]);
    for (const sub of command.commands) {
      const to = `${at} ${sub.name()}`;
      grammar.moves.push([[to, ...sub.aliases().map((alias) => `${at} ${alias}`)], to]);
      visit(sub, to);
    }
  };
  visit(program, program.name());
  return grammar;
}

export function listed(places: string[], words: readonly string[]): Grammar["offers"][number] {
  return [places, bare(words)];
}

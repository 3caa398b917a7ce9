import type { Command } from "commander";
import { LEVELS } from "../../base/log-record.ts";
import { fish } from "../completion/fish.ts";
import { grammarOf, listed } from "../completion/places.ts";
import { bash, zsh } from "../completion/posix.ts";
import { print } from "../output.ts";
import { MEANINGS } from "../reference/meanings.ts";

const SHELLS = { bash, zsh, fish };

export function completionOf(program: Command) {
  return (_options: unknown, shell: keyof typeof SHELLS): void => {
    const keys = [...MEANINGS.keys()].filter((key) => !key.includes(".NAME."));
    const firstOf = (group: string, names: string[]): string[] => names.map((name) => `kerux ${group} ${name} #0`);
    const grammar = grammarOf(program, [
      listed(firstOf("config", ["get", "set", "unset"]), keys),
      listed(["kerux logs --level"], LEVELS),
      [[...firstOf("profile", ["show", "use", "delete"]), "kerux profile create --clone-from"], "profiles"],
    ]);
    print(SHELLS[shell](grammar));
  };
}

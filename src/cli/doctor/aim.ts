import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Scope } from "../../doctor/types.ts";
import { DEFAULT_PROFILE, type HomeChoice } from "../../home/paths.ts";
import { shellWord } from "../output.ts";
import { orHermesHome } from "./scope.ts";

/** Makes the quoted commands in a text work as they are printed, on the home and profile that were examined. */
export type Aim = (text: string, profile?: string) => string;

export function aimAt({ root }: Scope, choice: HomeChoice): Aim {
  const home = orHermesHome(choice).home ? ` --home ${shellWord(root)}` : "";
  const hasStickyProfile = existsSync(join(root, "active_profile"));
  return (text, profile) => {
    const flag = profile && (profile !== DEFAULT_PROFILE || hasStickyProfile) ? ` -p ${profile}` : "";
    return text
      .replace(/`(kerux [^`]*)`/g, (_, command) => `\`${command}${home}${flag}\``)
      .replace(/`hermes (?!-p )/g, `\`hermes${flag} `);
  };
}

import { existsSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../base/text.ts";
import { DEFAULT_PROFILE } from "../home/paths.ts";

/** Makes the quoted commands in a text work as they are printed, on the home and profile that were examined. */
export type Aim = (text: string, profile?: string) => string;

/** `gateway VERB --all` means every profile, and refuses `-p`. */
const HAS_PROFILE = /^kerux (-p |gateway .*--all)/;

export function createAim(root: string, { namesHome }: { namesHome: boolean }): Aim {
  const home = namesHome ? ` --home ${shellWord(root)}` : "";
  const hasStickyProfile = existsSync(join(root, "active_profile"));
  return (text, profile) => {
    const flag = profile && (profile !== DEFAULT_PROFILE || hasStickyProfile) ? ` -p ${profile}` : "";
    return text
      .replace(/`(kerux [^`]*)`/g, (_, command) => `\`${command}${home}${HAS_PROFILE.test(command) ? "" : flag}\``)
      .replace(/`hermes (?!-p )/g, `\`hermes${flag} `);
  };
}

import { type Aim, createAim } from "../../doctor/aim.ts";
import type { Scope } from "../../doctor/types.ts";
import type { HomeChoice } from "../../home/paths.ts";
import { orHermesHome } from "./scope.ts";

export function aimAt({ root }: Scope, choice: HomeChoice): Aim {
  return createAim(root, { namesHome: !!orHermesHome(choice).home });
}

import { masked } from "../../base/secrets.ts";
import { createAim } from "../../doctor/aim.ts";
import { expandTilde } from "../../home/paths.ts";
import type { Site } from "../site.ts";

/**
 * Kerux's own messages, with each command in them aimed at this home and `profile`. A command on a page is pasted into
 * a terminal that knows neither.
 */
export function aimed<T>({ home: { root } }: Site, profile: string | undefined, messages: T): T {
  const aim = createAim(root, { namesHome: root !== expandTilde("~/.kerux") });
  return masked(messages, (text) => aim(text, profile));
}

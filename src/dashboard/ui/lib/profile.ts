import { useAddress } from "./router.ts";
import { sharedState } from "./shared-state.ts";

/** The profiles that this dashboard shows. */
export const profiles = sharedState<string[]>([]);

/** The profile that a page about one profile shows: the chosen one, or else the first. */
export function useProfile(): string {
  const [first = "default"] = profiles.use();
  return useAddress().query.profile ?? first;
}

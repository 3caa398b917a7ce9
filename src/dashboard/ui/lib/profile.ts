import { me } from "./api.ts";
import { useAddress } from "./router.ts";

/** The profile that a page about one profile shows: the chosen one, or else the dashboard's own. */
export function useProfile(): string {
  const usual = me.use()?.session?.profile ?? "default";
  return useAddress().query.profile || usual;
}

/** Whether what is shown may come from more than one profile, so that each entry should name its own. */
export function useSeveralProfiles(): boolean {
  const count = me.use()?.session?.profiles.length ?? 0;
  return !useAddress().query.profile && count > 1;
}

import type { Me } from "../../api/session.types.ts";
import { api, me, messageOf } from "../lib/api.ts";
import { sharedState } from "../lib/shared-state.ts";

/** Why the last attempt to sign in, or to reach the server at all, failed. */
export const refusal = sharedState<string | undefined>(undefined);

export const tokenIn = (link: string): string | undefined => /#token=([^&\s]+)/.exec(link)?.[1];

const identify = async (): Promise<void> => me.set(await api<Me>("/api/auth/me"));
const refuse = (error: unknown): void => refusal.set(messageOf(error));

export async function signIn(proof: { token: string } | { username: string; password: string }): Promise<void> {
  refusal.set(undefined);
  await api(`/api/auth/${"token" in proof ? "link" : "password"}`, { body: proof }).catch(refuse);
  await identify().catch(refuse);
  // An old link does no harm to someone who is signed in already.
  if (me.get()?.session) refusal.set(undefined);
  else if (!refusal.get()) refuse("The browser did not keep the session's cookie. Allow cookies for this address.");
}

/** Signs in with the link that the page was opened by, if it was. */
export async function begin(): Promise<void> {
  const token = tokenIn(location.hash);
  if (token === undefined) return identify().then(() => refusal.set(undefined), refuse);
  history.replaceState(null, "", location.href.split("#")[0]);
  await signIn({ token });
}

export async function signOut(): Promise<void> {
  await api("/api/auth/logout", { body: {} });
  await identify();
}

import { isHttpUrl } from "../../../base/network.ts";
import type { Settings } from "../../../home/settings.ts";
import { unsetVariableIn } from "../../../home/variables.ts";
import type { Backend } from "./types.ts";

/** "" where it is blank, or only refers to a variable that is not set. */
export function variable({ env }: Settings, name: string): string {
  const value = env[name]?.trim() ?? "";
  return unsetVariableIn(value) ? "" : value;
}

export function isSetUp({ needs }: Backend, settings: Settings): boolean {
  return needs.length === 0 || needs.some((name) => variable(settings, name));
}

export function addressOf({ address }: Backend, settings: Settings): string {
  return (variable(settings, address.variable) || address.usual).replace(/\/+$/, "");
}

/** Why it cannot work with these settings. */
export function problemOf(backend: Backend, settings: Settings): string | undefined {
  const { needs, address, key } = backend;
  if (!isSetUp(backend, settings)) return `It needs ${needs.join(" or ")}, which is not set. Add it to .env.`;
  if (!isHttpUrl(addressOf(backend, settings)))
    return `${address.variable} is no valid URL. It must start with http:// or https://.`;
  if (key && /[^!-~]/.test(variable(settings, key.variable)))
    return `${key.variable} holds a space or another character that no key has. Paste it again.`;
  return backend.problem?.(settings);
}

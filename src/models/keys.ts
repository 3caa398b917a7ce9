import type { Env } from "../base/fetch.ts";
import { isLoopback } from "../base/network.ts";
import { unsetVariableIn } from "../home/variables.ts";
import { PROVIDERS, type Provider } from "./providers.ts";

const PLACEHOLDERS = /^(changeme|your_api_key|your_api_key_here|your-api-key|placeholder|example|dummy|null|none)$/i;

export interface Key {
  value: string;
  /** The variable or setting that it came from. */
  source: string;
}

export function usableKey(written: string | undefined, source: string): Key | undefined {
  const value = written?.trim() ?? "";
  return value.length >= 4 && !PLACEHOLDERS.test(value) && !unsetVariableIn(value) ? { value, source } : undefined;
}

export function keyFromEnv(names: readonly (string | undefined)[], env: Env): Key | undefined {
  return names.map((name) => (name ? usableKey(env[name], name) : undefined)).find(Boolean);
}

/** The provider's key variables. An OpenAI key is never sent to OpenRouter, though Hermes users keep OpenRouter keys there. */
export function keyVariables(provider: Provider, env: Env, url = provider.url): string[] {
  const wouldLeak = provider.id === "openrouter" && url === provider.url && !env.OPENAI_API_KEY?.startsWith("sk-or-");
  return provider.keys.filter((name) => !(wouldLeak && name === "OPENAI_API_KEY"));
}

/** Providers whose key is at hand, in the order that `auto` prefers them. */
export function providersWithKey(env: Env): Provider[] {
  return PROVIDERS.filter((provider) => keyFromEnv(keyVariables(provider, env), env));
}

/** `api.groq.com` suggests GROQ_API_KEY. A built-in provider's key goes only to that provider's own domain. */
export function hostVariable(url: string): string | undefined {
  const domainOf = (address: string): string[] => new URL(address).hostname.split(".").slice(-2);
  const [vendor = "", ending] = domainOf(url);
  if (!ending || /^\d+$/.test(ending) || isLoopback(new URL(url).hostname)) return undefined;
  const name = `${vendor.toUpperCase().replaceAll("-", "_")}_API_KEY`;
  const owners = PROVIDERS.filter((provider) => provider.keys[0] === name);
  const isOwnDomain = owners.some((owner) => owner.url && domainOf(owner.url).join() === domainOf(url).join());
  return owners.length === 0 || isOwnDomain ? name : undefined;
}

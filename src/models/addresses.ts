import { createHash } from "node:crypto";
import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { isHttpUrl } from "../base/network.ts";
import { type Mapping, valueAt } from "../base/records.ts";
import { type Notice, parseJsonFile } from "../home/layers.ts";
import type { Home } from "../home/paths.ts";
import type { ApiMode } from "../home/schema.ts";
import type { Provider } from "./providers.ts";

// What depends on the provider in an endpoint's address, protocol and model id.

const ZAI_URLS: [string, ...string[]] = [
  "https://api.z.ai/api/paas/v4",
  "https://open.bigmodel.cn/api/paas/v4",
  "https://api.z.ai/api/coding/paas/v4",
  "https://open.bigmodel.cn/api/coding/paas/v4",
];

/** Hermes's auth.json. Kerux only looks in it for hints, so a broken one costs a notice. */
export function readAuthFile(home: Home, notices: Notice[]): Mapping {
  const path = join(home.dir, "auth.json");
  try {
    return parseJsonFile(path, readText(path));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    notices.push({ level: "warning", message: `${error.message}. It is not used.` });
    return {};
  }
}

/** Where a provider is when the operator has not said, or has only repeated the default. */
export function addressesFor(provider: Provider, url: string, key: string, auth: Mapping): [string, ...string[]] {
  if (provider.id === "gemini") return [url.endsWith("/openai") ? url : `${url}/openai`];
  if (url !== provider.url) return [url];
  if (provider.id === "kimi-coding" && key.startsWith("sk-kimi-")) return ["https://api.kimi.com/coding"];
  if (provider.id !== "zai") return [url];
  const detected = (name: string): string => String(valueAt(auth, ["providers", "zai", "detected_endpoint", name]));
  const isForThisKey = detected("key_hash") === createHash("sha256").update(key).digest("hex").slice(0, 16);
  return isForThisKey && isHttpUrl(detected("base_url")) ? [detected("base_url")] : ZAI_URLS;
}

/** OpenCode serves each family of models over that family's own protocol, whatever the config says. */
export function wireByModel(family: string, model: string): ApiMode | undefined {
  if (family === "opencode-go")
    return /^(minimax-|qwen3\.7-max)/i.test(model) ? "anthropic_messages" : "chat_completions";
  if (family !== "opencode-zen") return undefined;
  if (/^claude-/i.test(model)) return "anthropic_messages";
  return /^gpt-/i.test(model) ? "codex_responses" : "chat_completions";
}

export function wireByUrl(url: string): ApiMode | undefined {
  const { hostname, pathname } = new URL(url);
  if (hostname === "api.openai.com" || hostname === "api.x.ai") return "codex_responses";
  const isKimiCoding = hostname === "api.kimi.com" && pathname.startsWith("/coding");
  return hostname === "api.anthropic.com" || /\/anthropic(\/v1)?$/.test(pathname) || isKimiCoding
    ? "anthropic_messages"
    : undefined;
}

/** The id that the provider knows. An unknown name is sent as it is, so that a typo fails instead of picking another model. */
export function modelIdFor(provider: Provider, model: string): string {
  if (provider.aggregator) return model;
  const vendors = [provider.id, ...(provider.aliases ?? []), provider.id.split("-")[0], "moonshotai"];
  const id = model.replace(/^([^/]+)\//, (prefix, vendor: string) =>
    vendors.includes(vendor.toLowerCase()) ? "" : prefix,
  );
  if (provider.id === "anthropic" && id.startsWith("claude")) return id.replaceAll(".", "-");
  if (provider.id === "deepseek" && !/^deepseek-v\d/.test(id) && /reasoner|r1|think|reasoning|cot/.test(id)) {
    return "deepseek-reasoner";
  }
  return id;
}

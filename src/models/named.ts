import * as z from "zod";
import { asMapping, isMapping, type Mapping } from "../base/records.ts";
import { describeIssues, listOf, mapping, optional, positive, text, unquote, whole } from "../home/fields.ts";
import type { Notice } from "../home/layers.ts";
import type { Config } from "../home/schema.ts";

// The entries of `providers`, `custom_providers` and the fallback chain, in every shape that Hermes homes hold.

const SPELLINGS: Record<string, string[]> = {
  base_url: ["url", "api", "baseUrl"],
  api_key: ["apiKey"],
  key_env: ["api_key_env", "keyEnv", "apiKeyEnv"],
  api_mode: ["transport", "apiMode"],
  model: ["default_model", "defaultModel"],
  context_length: ["contextLength"],
  max_output_tokens: ["max_tokens"],
};

export const entrySchema = z.object({
  name: optional(text),
  provider: optional(text),
  model: optional(text),
  base_url: optional(text),
  api_key: optional(text),
  key_env: optional(text),
  api_mode: optional(text),
  context_length: optional(whole(1)),
  max_output_tokens: optional(whole(1)),
  extra_body: optional(mapping),
  request_timeout_seconds: optional(positive),
  stale_timeout_seconds: optional(positive),
  models: z.preprocess(modelIds, z.array(text, "expected a list or mapping of model ids")).optional(),
});

export type Entry = z.output<typeof entrySchema>;

export interface NamedEndpoint {
  /** Lower case, with `-` for spaces. */
  names: string[];
  /** Where it is in config.yaml. */
  key: string;
  /** In the mapping form `key_env` beats `api_key`; in the list form it is the other way round. */
  envFirst: boolean;
  entry: Entry;
  /** The `context_length` of each model that has its own. */
  windows: Map<string, number>;
  problem?: string;
}

function modelIds(written: unknown): unknown {
  const value = unquote(written) ?? [];
  if (isMapping(value)) return Object.keys(value);
  return (Array.isArray(value) ? value : [value]).map((item) => (isMapping(item) ? (item.id ?? item.name) : item));
}

function windowsIn(written: unknown, key: string, notices: Notice[]): Map<string, number> {
  const value = unquote(written);
  const models = Array.isArray(value)
    ? value.map(asMapping).map((item) => [String(item.id ?? item.name), item] as const)
    : Object.entries(asMapping(value));
  const windows = new Map<string, number>();
  for (const [id, item] of models) {
    const { data, error } = optional(whole(1)).safeParse(asMapping(item).context_length);
    if (data) windows.set(id, data);
    if (error) {
      const message = `${key}.models.${id}.context_length is not used: ${describeIssues(error)}.`;
      notices.push({ level: "warning", message });
    }
  }
  return windows;
}

export function endpointName(written: string): string {
  return written.trim().toLowerCase().replace(/\s+/g, "-");
}

function readEntry(written: unknown, key: string, notices: Notice[]): { entry: Entry; problem?: string } {
  const fields: Mapping = { ...asMapping(written) };
  for (const [name, others] of Object.entries(SPELLINGS)) {
    fields[name] ||= others.map((other) => fields[other]).find(Boolean);
    for (const other of others) delete fields[other];
  }
  const unused = Object.keys(fields).filter((name) => !Object.hasOwn(entrySchema.shape, name));
  if (unused.length > 0)
    notices.push({ level: "info", message: `${key}: not supported by Kerux yet: ${unused.join(", ")}.` });
  const parsed = entrySchema.safeParse(isMapping(written) ? fields : written);
  if (parsed.success) return { entry: parsed.data };
  const problem = `${key}: ${isMapping(written) ? describeIssues(parsed.error) : "expected a mapping of keys"}.`;
  notices.push({ level: "warning", message: `${problem} That entry is not used.` });
  return { entry: {}, problem };
}

/** `providers` first, as it is searched first. */
export function readNamedEndpoints(config: Config, notices: Notice[]): NamedEndpoint[] {
  return (["providers", "custom_providers"] as const).flatMap((section) => {
    let value = unquote(config[section]) || {};
    if (isMapping(value) && typeof value.base_url === "string") value = [value];
    if (typeof value !== "object") {
      notices.push({ level: "warning", message: `${section} must be a list or a mapping, so it is not used.` });
      return [];
    }
    const isList = Array.isArray(value);
    return Object.entries(value).map(([label, written]): NamedEndpoint => {
      const key = `${section}.${label}`;
      const ownName = asMapping(written).name;
      if (isList && !ownName)
        notices.push({ level: "warning", message: `${key} has no name, so nothing can select it.` });
      const names = [...(isList ? [] : [label]), ...(ownName ? [String(ownName)] : [])].map(endpointName);
      const windows = windowsIn(asMapping(written).models, key, notices);
      return { names, key, envFirst: !isList, windows, ...readEntry(written ?? {}, key, notices) };
    });
  });
}

export function readFallbacks(config: Config, notices: Notice[]): (Entry & { key: string })[] {
  return (["fallback_providers", "fallback_model"] as const).flatMap((section) => {
    const list = listOf(z.unknown()).safeParse(config[section] || []).data ?? [config[section]];
    return list.flatMap((written, index) => {
      const key = `${section}.${index}`;
      if (isMapping(written) && !Object.values(written).some(Boolean)) return [];
      const { entry, problem } = readEntry(typeof written === "string" ? { provider: written } : written, key, notices);
      if (entry.provider && entry.model) return [{ ...entry, key }];
      const message = `${key} (${entry.provider ?? entry.model}) needs both provider and model, so it is not used.`;
      if (!problem) notices.push({ level: "warning", message });
      return [];
    });
  });
}

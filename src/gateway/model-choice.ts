import { UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { createMask } from "../base/secrets.ts";
import { formatDuration } from "../base/time.ts";
import { applyValues, setConfigValues, setVariable } from "../home/config-edit.ts";
import type { Home } from "../home/paths.ts";
import { loadSettings } from "../home/settings.ts";
import { tryEndpoint } from "../models/call.ts";
import { describeFailure } from "../models/chain.ts";
import { type Link, labelOf } from "../models/endpoint.ts";
import { ProviderFault } from "../models/faults.ts";
import { readNamedEndpoints } from "../models/named.ts";
import { findProvider } from "../models/providers.ts";
import { resolveModels } from "../models/resolve.ts";

export interface ModelChoice {
  provider: string;
  model?: string | undefined;
  baseUrl?: string | undefined;
  key?: string | undefined;
}

/** The changes to config.yaml, and the variable that a new key goes into. */
function plan(home: Home, choice: ModelChoice): { values: Record<string, unknown>; keyVariable: string } {
  const { config } = loadSettings(home);
  const name = choice.provider.replace(/^custom:/, "");
  const builtIn = findProvider(choice.provider);
  const named = readNamedEndpoints(config, []).find(({ names }) => names.includes(name));
  const ownVariable = named?.entry.key_env ?? builtIn?.keys[0];
  const keyVariable = ownVariable ?? `${name.toUpperCase().replace(/\W/g, "_")}_API_KEY`;
  // Another provider's address, protocol and key must not carry over.
  const isSame = config.model.provider === choice.provider;
  const leftovers = isSame ? [] : ["model.base_url", "model.api_base", "model.api_mode", "model.api_key"];
  const values = {
    "model.provider": choice.provider,
    "model.default":
      choice.model ?? (isSame ? config.model.default : choice.provider === "echo" ? "dry-run" : builtIn?.starterModel),
    ...Object.fromEntries(leftovers.map((key) => [key, undefined])),
    ...(choice.baseUrl ? { "model.base_url": choice.baseUrl } : {}),
    ...(choice.key && !ownVariable ? { [`${named?.key ?? "model"}.api_key`]: `\${${keyVariable}}` } : {}),
  };
  return { values, keyVariable };
}

/** The main model as it would be with the choice saved. */
export function linkFor(home: Home, choice: ModelChoice): Link {
  const { values, keyVariable } = plan(home, choice);
  const configText = applyValues(home, readText(home.config) ?? "", values);
  const variables = choice.key ? { [keyVariable]: choice.key } : {};
  return resolveModels(loadSettings(home, process.env, { configText, variables })).chain[0];
}

/** Makes one small real call, and says how it went. Nothing is saved. */
export async function tryModel(home: Home, choice: ModelChoice): Promise<string> {
  const link = linkFor(home, choice);
  if (link.kind === "echo") return "echo is a dry run, so there is nothing to check.";
  if (link.kind === "unusable") throw new UserError(`${link.fault.message} Nothing was saved.`);
  try {
    const reply = await tryEndpoint(link);
    return `${labelOf(reply)} answered in ${formatDuration(reply.ms)}.`;
  } catch (cause) {
    if (!(cause instanceof ProviderFault)) throw cause;
    const error = createMask([link.key?.value ?? ""])(cause.message);
    throw new UserError(
      `The check failed, so nothing was saved. ${describeFailure({ ...link, status: cause.status, error })}`,
      { cause },
    );
  }
}

export async function saveModel(home: Home, choice: ModelChoice): Promise<void> {
  const { values, keyVariable } = plan(home, choice);
  // The key first, so that a running gateway never sees the provider without it.
  if (choice.key) await setVariable(home, keyVariable, choice.key);
  await setConfigValues(home, values);
}

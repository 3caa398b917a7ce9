import * as prompts from "@clack/prompts";
import { Fault, UserError } from "../base/errors.ts";
import { isHttpUrl } from "../base/network.ts";
import { linkFor, type ModelChoice } from "../gateway/model-choice.ts";
import type { Home } from "../home/paths.ts";
import { loadSettings } from "../home/settings.ts";
import { providersWithKey } from "../models/keys.ts";
import { findProvider, PROVIDERS } from "../models/providers.ts";
import { resolveModels } from "../models/resolve.ts";
import { listServedModels } from "../models/served.ts";

async function answer(question: Promise<string | symbol>): Promise<string> {
  const value = await question;
  if (typeof value === "symbol") throw new UserError("Setup was cancelled. The model is unchanged.");
  return value;
}

/** Asks for whatever the flags left open. */
export async function askForModel(home: Home, given: Partial<ModelChoice>): Promise<ModelChoice> {
  const choice: ModelChoice = { ...given, provider: given.provider ?? (await askProvider(home)) };
  if (choice.provider === "echo") return choice;

  const builtIn = findProvider(choice.provider);
  if (builtIn && !builtIn.url) {
    const validate = (url = ""): string | undefined =>
      isHttpUrl(url) ? undefined : "It must start with http:// or https://.";
    choice.baseUrl ??= await answer(
      prompts.text({ message: "Base URL", placeholder: "http://127.0.0.1:11434/v1", validate }),
    );
  }
  const soFar = linkFor(home, { ...choice, model: "any" });
  const known = soFar.kind === "model" ? soFar.key?.source : undefined;
  const ifEmpty = known ? ` (Enter keeps ${known})` : soFar.kind === "model" ? " (Enter for none)" : "";
  const validate = (key = ""): string | undefined => (key.trim() || ifEmpty ? undefined : "This provider needs a key.");
  choice.key = (await answer(prompts.password({ message: `API key${ifEmpty}`, validate })))?.trim() || undefined;
  choice.model ??= await askModel(home, choice, builtIn?.starterModel);
  return choice;
}

function askProvider(home: Home): Promise<string> {
  const settings = loadSettings(home);
  const withKey = providersWithKey(settings.env);
  const options = [
    ...resolveModels(settings).named.map(({ provider }) => ({ value: provider, hint: "from config.yaml" })),
    ...withKey.map(({ id }) => ({ value: id, hint: "key found" })),
    ...PROVIDERS.filter((provider) => !withKey.includes(provider)).map(({ id, url }) => ({
      value: id,
      hint: url ?? "your own address",
    })),
    { value: "echo", hint: "a dry run that calls no model" },
  ];
  return answer(prompts.autocomplete({ message: "Provider (type to search)", options, maxItems: 10 }));
}

async function askModel(home: Home, choice: ModelChoice, suggestion: string | undefined): Promise<string> {
  const link = linkFor(home, { ...choice, model: "any" });
  try {
    const served = link.kind === "model" ? await listServedModels(link) : [];
    const options = served
      .toSorted((a, b) => Number(b === suggestion) - Number(a === suggestion))
      .map((value) => ({ value }));
    if (options.length > 0)
      return await answer(prompts.autocomplete({ message: "Model (type to search)", options, maxItems: 10 }));
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    prompts.log.warn(
      `The provider gave no list of models: ${choice.key ? error.message.replaceAll(choice.key, "…") : error.message}`,
    );
  }
  const validate = (model = ""): string | undefined => (model.trim() ? undefined : "A model is needed.");
  return (await answer(prompts.text({ message: "Model", initialValue: suggestion ?? "", validate }))).trim();
}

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

const OWN_SERVERS = ["custom", "ollama", "vllm", "llama.cpp"];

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
    const current = loadSettings(home).config.model;
    const validate = (url = ""): string | undefined =>
      isHttpUrl(url) ? undefined : "It must start with http:// or https://.";
    choice.baseUrl ??= await answer(
      prompts.text({
        message: "Base URL",
        placeholder: "http://127.0.0.1:11434/v1",
        initialValue: current.provider === choice.provider ? (current.base_url ?? "") : "",
        validate,
      }),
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
  const others = PROVIDERS.filter((provider) => !withKey.includes(provider) && provider.id !== "custom");
  return choose("Provider", [
    ...resolveModels(settings).named.map(({ provider }) => ({ value: provider, hint: "from config.yaml" })),
    ...withKey.map(({ id }) => ({ value: id, hint: "key found" })),
    ...OWN_SERVERS.map((value) => ({ value, hint: "a server of your own" })),
    ...others.map(({ id, url }) => ({ value: id, hint: url ?? "your own address" })),
    { value: "echo", hint: "a dry run that calls no model" },
  ]);
}

/** A searchable list. What is typed counts too when nothing matches it. */
async function choose(what: string, options: { value: string; hint?: string }[]): Promise<string> {
  let typed = "";
  const filter = (search: string, { value }: { value: string }): boolean => {
    typed = search.trim();
    return value.toLowerCase().includes(typed.toLowerCase());
  };
  const chosen = await answer(
    prompts.autocomplete({ message: `${what} (type to search)`, options, filter, maxItems: 10 }),
  );
  return chosen || typed || choose(what, options);
}

async function askModel(home: Home, choice: ModelChoice, suggestion: string | undefined): Promise<string> {
  const link = linkFor(home, { ...choice, model: "any" });
  try {
    const served = link.kind === "model" ? await listServedModels(link) : [];
    const options = served
      .toSorted((a, b) => Number(b === suggestion) - Number(a === suggestion))
      .map((value) => ({ value }));
    if (options.length > 0) return await choose("Model", options);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    if (error.status === 401 && link.kind === "model" && link.urls.length === 1) {
      throw new UserError("The provider refuses that key (HTTP 401), so nothing was saved.", { cause: error });
    }
    prompts.log.warn(
      `The provider gave no list of models: ${choice.key ? error.message.replaceAll(choice.key, "…") : error.message}`,
    );
  }
  const validate = (model = ""): string | undefined => (model.trim() ? undefined : "A model is needed.");
  return (await answer(prompts.text({ message: "Model", initialValue: suggestion ?? "", validate }))).trim();
}

import type { Env } from "../base/fetch.ts";
import { MAX_TEXT_FILE_BYTES, readText } from "../base/files.ts";
import { asMapping, deepMerge, type KeyPath, leavesOf, type Mapping, nest, valueAt } from "../base/records.ts";
import { createMask, isSecretName, type Mask, passwordsIn } from "../base/secrets.ts";
import { usedCredentials } from "./auth-file.ts";
import { settingsFromEnv } from "./env-settings.ts";
import { FileError, type Place } from "./file-error.ts";
import { reviewHermesExtras } from "./hermes-review.ts";
import { reviewKeys, reviewValues } from "./key-review.ts";
import { configLayer, envLayer, legacyLayer, type Notice, settingsFiles } from "./layers.ts";
import { databaseUrlOf, URL_VARIABLE } from "./ledger-place.ts";
import { ignoredDatabaseUrl } from "./ledger-review.ts";
import { mcpSecrets } from "./mcp-secrets.ts";
import { Origins } from "./origins.ts";
import type { Home } from "./paths.ts";
import { type Config, configSchema } from "./schema.ts";
import { browserSecrets } from "./sections/browser.ts";
import { ENV_NAME, type Normalised, normalise } from "./spellings.ts";
import { expandVariables, unsetVariableIn, variablesIn } from "./variables.ts";

/** One profile's settings at one moment. A change of the files makes a new snapshot. */
export interface Settings {
  readonly home: Home;
  readonly config: Config;
  /** The profile's variables. Nothing is ever put into `process.env`. */
  readonly env: Env;
  /** All that is set, honoured or not, with variables expanded and no defaults. */
  readonly data: Mapping;
  /** The variables that the home's own files define. */
  readonly ownVariables: readonly string[];
  readonly notices: readonly Notice[];
  /** Hides this profile's secrets in any text. */
  readonly mask: Mask;
  /** The values that `mask` hides. */
  readonly secrets: readonly string[];
  /** A file and line, a variable, or "default". */
  sourceOf(path: KeyPath): string;
}

export class InvalidSettings extends FileError {
  constructor(
    file: string,
    place: Place,
    problem: string,
    /** Every key at fault. The message names the first. */
    readonly keys: string[],
  ) {
    super(file, place, problem);
  }
}

/** Stands in for the home's files, to try a change before it is saved. */
export interface Draft {
  configText?: string;
  variables?: Env;
  /** Keys to leave at their defaults, so that the rest can be examined despite them. */
  without?: readonly string[];
}

/** @throws UserError with the file, line and column. A broken file never means defaults. */
export function loadSettings(
  home: Home,
  outer: Env = process.env,
  { configText, variables, without = [] }: Draft = {},
): Settings {
  const files = settingsFiles(home, outer);
  const textOf = (file: string): string => (file === home.config ? configText : undefined) ?? readText(file) ?? "";
  const layers = [legacyLayer(files.legacy), ...files.configs.map((file) => configLayer(file, textOf(file)))];
  const envLayers = files.envs.map((file) => envLayer(file, outer));
  const shapes = layers.map((layer) => ({ ...layer, ...normalise(layer.data) }));
  const merged = deepMerge(...shapes.map((shape) => shape.data));

  const own: Env = Object.assign({}, ...envLayers.map((layer) => layer.values), variables);
  const node = nodeVariables(home, outer);
  const env: Env = { ...topLevelVariables(merged, { ...outer, ...own }), ...outer, ...own, ...node };
  const expanded = expandVariables(merged, env, MAX_TEXT_FILE_BYTES);
  const fromEnv = settingsFromEnv(expanded, env, Object.keys(node));
  const overrides = Array.from(fromEnv.variables, ([key, name]) => asMapping(nest(key.split("."), env[name])));
  const data = deepMerge(expanded, ...overrides);

  const origins = new Origins(shapes, envLayers, fromEnv.variables);
  const blanks = without.map((key) => asMapping(nest(key.replace(/\.\d+(\..*)?$/, "").split("."), null)));
  const parsed = configSchema.safeParse(deepMerge(data, ...blanks));
  if (!parsed.success) throw invalid(parsed.error.issues, data, origins);

  const secrets = [
    ...secretsIn({ ...data, ...env }),
    ...secretsIn(usedCredentials(home)),
    ...mcpSecrets(data),
    ...browserSecrets(data),
  ];
  const sourceOf: Settings["sourceOf"] = (path) => origins.describe(path, variablesIn(valueAt(merged, path)));
  const ignored = ignoredDatabaseUrl({ home, config: parsed.data, sourceOf }, outer);
  return {
    home,
    config: parsed.data,
    env,
    data,
    ownVariables: Object.keys(own),
    notices: [
      ...[...layers, ...envLayers, fromEnv].flatMap((source) => source.notices),
      ...shapes.flatMap(spellingNotices),
      ...reviewValues(data, parsed.data),
      ...reviewKeys(data, parsed.data),
      ...reviewHermesExtras(home, data, own),
      ...(ignored ? [{ level: "warning", message: ignored } as const] : []),
    ],
    secrets,
    mask: createMask(secrets),
    sourceOf,
  };
}

/** Nodes share their files, so what must differ between them comes from each one's own environment, and wins. */
function nodeVariables(home: Home, outer: Env): Env {
  const given = [URL_VARIABLE, "WEBHOOK_PORT", "API_SERVER_PORT"].filter((name) => outer[name]);
  if (given.length === 0 || !databaseUrlOf(home.root, outer)) return {};
  return Object.fromEntries(given.map((name) => [name, outer[name]]));
}

/** Hermes exports each top-level scalar, so `TELEGRAM_HOME_CHANNEL: 123` works in config.yaml. */
function topLevelVariables(data: Mapping, env: Env): Env {
  const scalars = Object.entries(data).filter(([name, value]) => ENV_NAME.test(name) && typeof value !== "object");
  const texts = Object.fromEntries(scalars.map(([name, value]) => [name, String(value)]));
  return expandVariables(texts, env, MAX_TEXT_FILE_BYTES) as Env;
}

/** `data` holds variables and settings together, so that a `key_env` can be followed to its key. */
export function secretsIn(data: Mapping): string[] {
  return leavesOf(data).flatMap(([path, leaf]) => {
    const [name, value] = [String(path.at(-1)), typeof leaf === "object" ? "" : String(leaf)];
    if (/key_?env$/i.test(name)) return typeof data[value] === "string" ? [data[value]] : [];
    if (path.at(-2) === "coalesce" || path.includes("expect")) return [];
    const passwords = passwordsIn(value);
    const isSecret = isSecretName(name) && value !== "INSECURE_NO_AUTH" && !unsetVariableIn(value);
    // Masking `postgres` or a JIRA_PROJECT_KEY would garble ordinary replies.
    const isWord = (secret: string): boolean => /^([a-z]{1,12}|[A-Z]{1,12})$/.test(secret);
    if (passwords.length > 0) return passwords.filter((password) => !isWord(password));
    return isSecret && value && !(isWord(value) && /(?<!api)_key$/i.test(name)) ? [value] : [];
  });
}

function spellingNotices({ movedFrom, overruled }: Normalised): Notice[] {
  const misplaced = [...movedFrom].filter(([, from]) => /^(platforms\.|webhook\.(?!enabled))/.test(from));
  return [
    ...misplaced.map(([to, from]) => `${from} belongs at ${to}. Kerux honours it, but Hermes would not.`),
    ...overruled.map(([from, to]) => `${from} has no effect, because ${to} is set too.`),
  ].map((message) => ({ level: "warning", message }));
}

function invalid(
  issues: readonly { path: PropertyKey[]; message: string }[],
  data: Mapping,
  origins: Origins,
): InvalidSettings {
  const path = issues[0]?.path.map(String) ?? [];
  const unset = unsetVariableIn(String(valueAt(data, path)));
  const why = unset ? `\${${unset}} is not set; add it to .env` : issues[0]?.message;
  const { file, place, key } = origins.find(path) ?? {
    file: "config.yaml",
    place: { line: 1, column: 1 },
    key: path.join("."),
  };
  const keys = issues.map((issue) => issue.path.join("."));
  const more = keys.length > 1 ? `; also at fault: ${keys.slice(1).join(", ")}` : "";
  return new InvalidSettings(file, place, `${key}: ${why}${more}`, keys);
}

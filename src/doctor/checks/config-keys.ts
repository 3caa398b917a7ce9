import { readText } from "../../base/files.ts";
import { asMapping, type KeyPath, leavesOf, valueAt } from "../../base/records.ts";
import { isSecretName } from "../../base/secrets.ts";
import { didYouMean } from "../../base/text.ts";
import { ROUTE_KEYS } from "../../channels/webhook/routes.ts";
import { HERMES_SECTION_KEYS, HERMES_TOP_LEVEL_KEYS } from "../../home/hermes-keys.ts";
import { keysUnder } from "../../home/schema.ts";
import { canonicalKey, ENV_NAME } from "../../home/spellings.ts";
import { variablesIn } from "../../home/variables.ts";
import { parseYaml } from "../../home/yaml.ts";
import { resolveModels } from "../../models/resolve.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import type { Check, Observation } from "../types.ts";

const TOP_LEVEL = [...HERMES_TOP_LEVEL_KEYS, ...keysUnder([]), "_config_version"];
const ADAPTER_KEYS = ["host", "port", "secret", "routes", "rate_limit", "max_body_bytes", "base_url"];

export const keysAreKnown: Check = {
  name: "keys in config",
  ids: ["config.duplicate_key", "config.misplaced_key", "config.misspelt_key"],
  run(profile) {
    const { data, at } = profile.written();
    const { config } = profile.home;
    const duplicates = parseYaml(readText(config) ?? "", config).warnings.filter(({ kind }) => kind === "duplicate");
    const routes = ["platforms", "webhook", "extra", "routes"];
    const sections: [KeyPath, readonly string[]][] = [
      [[], TOP_LEVEL],
      ...Object.entries(HERMES_SECTION_KEYS).map(([name, keys]): [KeyPath, string[]] => [
        [name],
        [...keys, ...keysUnder([name])],
      ]),
      ...[["gateway"], routes.slice(0, 2), routes.slice(0, 3)].map((path): [KeyPath, string[]] => [
        path,
        keysUnder(path),
      ]),
      ...Object.keys(asMapping(valueAt(data, routes))).map((name): [KeyPath, readonly string[]] => [
        [...routes, name],
        ROUTE_KEYS,
      ]),
    ];
    const strangers = sections.flatMap(([parent, known]) =>
      Object.keys(asMapping(valueAt(data, parent))).flatMap((name) =>
        known.includes(name) ? [] : judge([...parent, name], known, profile),
      ),
    );
    return [
      ...duplicates.map(
        ({ line, message }): Observation => ({
          id: "config.duplicate_key",
          subject: message,
          evidence: [`${config}:${line}: ${message}`],
        }),
      ),
      ...strangers.map(
        ({ path, text, ...rest }): Observation => ({
          ...rest,
          subject: path.join("."),
          evidence: [`${at(path)}: ${path.join(".")} ${text}`],
        }),
      ),
    ];
  },
};

type Verdict = Pick<Observation, "id" | "severity"> & { path: KeyPath; text: string };

/** Plugins add keys, so an unknown one is a fault only if it resembles a known one or is known elsewhere. */
function judge(path: KeyPath, known: readonly string[], profile: ProfileEvidence): Verdict[] {
  const name = String(path.at(-1));
  const key = path.join(".");
  if (path.length === 3 && ADAPTER_KEYS.includes(name)) {
    const text = `belongs at ${canonicalKey(key)}. Kerux honours it here, and Hermes ignores it.`;
    return [{ id: "config.misplaced_key", path, text, severity: profile.usedByHermes() ? undefined : "info" }];
  }
  if (ENV_NAME.test(name) || canonicalKey(key) !== key) return [];
  const homes = Object.entries(HERMES_SECTION_KEYS).filter(([, keys]) => name.includes("_") && keys.includes(name));
  if (path.length === 1 && homes.length === 1)
    return [{ id: "config.misplaced_key", path, text: `belongs under ${homes[0]?.[0]}` }];
  if (path.length === 2 && /^(custom_providers|fallback_providers|platform_toolsets|mcp_servers)$/.test(name)) {
    return [{ id: "config.misplaced_key", path, text: "belongs at the top level; check its indentation" }];
  }
  const hint = didYouMean(name, known);
  return hint ? [{ id: "config.misspelt_key", path, text: `is not a setting.${hint}` }] : [];
}

export const variablesAreSet: Check = {
  name: "variables in config",
  ids: ["config.unset_variable", "config.literal_secret"],
  async run(profile) {
    const { data, at } = profile.written();
    const settings = await profile.serviceSettings();
    const { env } = settings;
    const { chain, unusable } = resolveModels(settings);
    const missingKeys = [...chain, ...unusable].map((link) =>
      link.kind === "unusable" && link.fault.finding === "provider.key_missing" ? link.fault.message : "",
    );
    const isServedByHermes = !!(await profile.hermes());
    // In a prompt or a command, `${x}` is for someone else to fill in.
    const values = leavesOf(data).filter(
      ([path]) => !path.some((key) => /prompt|^(personalities|quick_commands|hooks)$/.test(String(key))),
    );
    return values.flatMap(([path, value]) =>
      variablesIn(value).flatMap((name): Observation[] => {
        const evidence = `${at(path)}: ${path.join(".")} uses \${${name}}`;
        if (env[name] === undefined) {
          const remedy = `Add it to ${profile.home.env} with \`kerux config set ${name} VALUE\`.`;
          const isMissingKey = missingKeys.some((message) => message.includes(`Set ${name} `));
          return isMissingKey
            ? []
            : [{ id: "config.unset_variable", subject: name, evidence: [`${evidence}, which is not set`], remedy }];
        }
        if (path[0] !== "platforms" || !isSecretName(String(path.at(-1))) || !profile.usedByHermes()) return [];
        return [
          {
            id: "config.literal_secret",
            subject: path.join("."),
            evidence: [evidence],
            severity: isServedByHermes ? undefined : "info",
          },
        ];
      }),
    );
  },
};

export const keruxSupport: Check = {
  name: "support by Kerux",
  ids: ["config.unsupported"],
  run(profile) {
    const settings = profile.settings();
    const notices = [...settings.notices, ...resolveModels(settings).notices].map(({ message }) => message);
    const evidence = [
      ...notices.filter((message) => /not support/i.test(message)),
      ...profile
        .routes()
        .flatMap((route) => (route.state === "unsupported" ? [`Route ${route.name}: ${route.problem}`] : [])),
    ];
    return evidence.length > 0 ? [{ id: "config.unsupported", subject: "config.yaml", evidence }] : [];
  },
};

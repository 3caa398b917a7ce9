import { valueAt } from "../../base/records.ts";
import { applyValues } from "../../home/config-edit.ts";
import { names } from "../../home/fields.ts";
import { readAuthFile } from "../../models/addresses.ts";
import { keyFromEnv } from "../../models/keys.ts";
import { textRepair } from "../repairs/text.ts";
import type { Check, Observation } from "../types.ts";

/** Each search backend, with the variables of which it needs one. */
const BACKENDS = new Map([
  ["tavily", ["TAVILY_API_KEY"]],
  ["exa", ["EXA_API_KEY"]],
  ["parallel", ["PARALLEL_API_KEY"]],
  ["firecrawl", ["FIRECRAWL_API_KEY", "FIRECRAWL_API_URL"]],
  ["searxng", ["SEARXNG_URL"]],
  ["brave-free", ["BRAVE_SEARCH_API_KEY"]],
]);

const PRESET = /^(hermes-(?!webhook$).*|all|\*)$/;
const WEB_TOOLSETS = /^(web|search|safe|debugging|coding)$/;

export const webTools: Check = {
  name: "web tools",
  ids: ["web.no_backend", "tools.web_missing", "tools.browser_missing"],
  run(profile) {
    const { env, config } = profile.settings();
    const { home } = profile;
    const { at } = profile.written();
    const cli = names.safeParse(profile.setting("platform_toolsets.cli") ?? ["hermes-cli"]).data ?? [];
    const offers = (toolset: RegExp): boolean => cli.some((name) => PRESET.test(name) || toolset.test(name));
    const isOff = (toolset: string): boolean => config.agent.disabled_toolsets.includes(toolset);

    const named = ["web.search_backend", "web.backend"]
      .map((key) =>
        String(profile.setting(key) ?? "")
          .trim()
          .toLowerCase(),
      )
      .filter(Boolean);
    // A Nous login brings a Firecrawl of its own.
    const hasLogin = !!valueAt(readAuthFile(home, []), ["providers", "nous"]);
    const isUsable = (backend: string): boolean =>
      !BACKENDS.has(backend) || !!keyFromEnv(BACKENDS.get(backend) ?? [], env) || (backend === "firecrawl" && hasLogin);
    const backend = (named.length > 0 ? named : [...BACKENDS.keys()]).find(isUsable);

    const found: Observation[] = [];
    const lacks = (toolset: string): string =>
      `${at(["platform_toolsets", "cli"])}: platform_toolsets.cli lacks ${toolset}`;
    if (!isOff("browser") && !offers(/^browser$/))
      found.push({ id: "tools.browser_missing", subject: "cli", evidence: [lacks("browser")] });
    if (isOff("web")) return found;
    if (backend && !offers(WEB_TOOLSETS)) {
      found.push({
        id: "tools.web_missing",
        subject: "cli",
        evidence: [`${lacks("web")}, while the backend ${backend} is set up`],
      });
    }
    // Kerux has no web tools, so a home of its own has no use for a backend unless it asks for them.
    if (!backend && offers(WEB_TOOLSETS) && (profile.usedByHermes() || profile.setting("platform_toolsets.cli"))) {
      const why = named[0]
        ? `the backend ${named[0]} needs ${BACKENDS.get(named[0])?.join(" or ")}, which is not set`
        : "web.backend and web.search_backend are empty, and no search key is set";
      const change = (text: string): string => applyValues(home, text, { "web.search_backend": "ddgs" });
      const repair = named[0]
        ? undefined
        : textRepair(
            home.config,
            "Set web.search_backend to ddgs (Hermes needs the Python package: pip install ddgs)",
            change,
          );
      found.push({ id: "web.no_backend", subject: "web", evidence: [`${at(["web"])}: ${why}`], repair });
    }
    return found;
  },
};

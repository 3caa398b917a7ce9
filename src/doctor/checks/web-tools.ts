import { UserError } from "../../base/errors.ts";
import { valueAt } from "../../base/records.ts";
import { applyValues } from "../../home/config-edit.ts";
import type { Settings } from "../../home/settings.ts";
import { readAuthFile } from "../../models/addresses.ts";
import { toolsIn } from "../../tools/lists.ts";
import { BACKENDS } from "../../tools/web/backends/index.ts";
import { isSetUp } from "../../tools/web/backends/setup.ts";
import type { Backend } from "../../tools/web/backends/types.ts";
import { loadBlocklist } from "../../tools/web/blocklist.ts";
import { choicesFor } from "../../tools/web/choose.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { textRepair } from "../repairs/text.ts";
import type { Check, Observation } from "../types.ts";

/** Hermes has presets that Kerux does not know, and all but one hold both toolsets. */
const PRESET = /^hermes-(?!webhook$)/;

export const webTools: Check = {
  name: "web tools",
  ids: [
    "web.no_backend",
    "web.backend_unusable",
    "web.cannot_extract",
    "web.blocklist_unreadable",
    "tools.web_missing",
    "tools.browser_missing",
  ],
  async run(profile) {
    const settings = profile.settings();
    const { platform_toolsets, agent } = settings.config;
    const cli = platform_toolsets.cli ?? ["hermes-cli"];
    const holds = (list: readonly string[], prefix: string): boolean =>
      list.some((name) => PRESET.test(name)) || [...toolsIn(list)].some((tool) => tool.startsWith(prefix));
    const isOff = (toolset: string): boolean => agent.disabled_toolsets.includes(toolset);
    const lacks = (toolset: string): string =>
      `${profile.written().at(["platform_toolsets", "cli"])}: platform_toolsets.cli lacks ${toolset}`;

    const found = await unreadableBlocklist(settings);
    if (!isOff("browser") && !holds(cli, "browser_"))
      found.push({ id: "tools.browser_missing", subject: "cli", evidence: [lacks("browser")] });
    if (isOff("web")) return found;
    found.push(...unusableBackends(settings));
    if (holds(cli, "web_")) return profile.usedByHermes() ? [...found, ...inHermes(profile)] : found;

    // The keyless one is always there, so it shows no wish for the tools.
    const ready = choicesFor("search", settings).find(
      ({ backend, namedBy, problem }) => !problem && (namedBy || backend?.needs.length),
    );
    if (!ready) return found;
    const evidence = [`${lacks("web")}, while the backend ${ready.name} is set up`];
    // Kerux's own homes often keep a key for other platforms than the terminal.
    const severity = profile.usedByHermes() ? undefined : "info";
    return [...found, { id: "tools.web_missing", subject: "cli", evidence, severity }];
  },
};

async function unreadableBlocklist(settings: Settings): Promise<Observation[]> {
  try {
    await loadBlocklist(settings);
    return [];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const source = settings.sourceOf(["security", "website_blocklist", "shared_files"]);
    return [{ id: "web.blocklist_unreadable", subject: "shared_files", evidence: [`${source}: ${error.message}`] }];
  }
}

/** What Kerux's tools would report on each call. */
function unusableBackends(settings: Settings): Observation[] {
  return [...choicesFor("search", settings), ...choicesFor("extract", settings)]
    .filter(({ problem }) => problem)
    .filter(({ name }, at, all) => all.findIndex((each) => each.name === name) === at)
    .map(({ name, namedBy, problem }) => {
      const source = namedBy ? settings.sourceOf(namedBy.split(".")) : settings.home.env;
      return { id: "web.backend_unusable", subject: name, evidence: [`${source}: ${name}: ${problem}`] };
    });
}

/** Hermes chooses by other rules, and has no reader of its own. */
function inHermes(profile: ProfileEvidence): Observation[] {
  const settings = profile.settings();
  const { home, config } = settings;
  const [shared, forSearch, forExtract] = [
    config.web.backend,
    config.web.search_backend,
    config.web.extract_backend,
  ].map((name) => BACKENDS.find((backend) => backend.name === name?.trim().toLowerCase()));
  // A Nous login brings a Firecrawl of its own.
  const hasLogin = !!valueAt(readAuthFile(home, []), ["providers", "nous"]);
  const isUsable = (backend: Backend | undefined): backend is Backend =>
    !!backend && (isSetUp(backend, settings) || (backend.name === "firecrawl" && hasLogin));
  // Whether the package for ddgs is installed is not known here, so it counts only where it is named.
  const keyed = BACKENDS.filter(({ needs, byNameOnly }) => needs.length > 0 && !byNameOnly).find(isUsable);
  const where = profile.written().at(["web"]);

  const searcher = shared ?? [forSearch, keyed].find(isUsable);
  if (searcher && isUsable(searcher)) {
    const reader = [forExtract, shared, keyed].find(isUsable) ?? searcher;
    const evidence = [`${where}: the backend ${reader.name} cannot read pages`];
    return reader.extract ? [] : [{ id: "web.cannot_extract", subject: "web", evidence }];
  }
  const named = shared ?? forSearch;
  // Any other name may be that of a plugin.
  if (!named && (config.web.backend || config.web.search_backend)) return [];
  if (named) {
    const why = `the backend ${named.name} needs ${named.needs.join(" or ")}, which is not set`;
    return [{ id: "web.no_backend", subject: "web", evidence: [`${where}: ${why}`] }];
  }
  const repair = textRepair(
    home.config,
    "Set web.search_backend to ddgs (Hermes needs the Python package: pip install ddgs)",
    (text) => applyValues(home, text, { "web.search_backend": "ddgs" }),
  );
  const why = "web.backend and web.search_backend are empty, and no search key is set";
  return [{ id: "web.no_backend", subject: "web", evidence: [`${where}: ${why}`], repair }];
}

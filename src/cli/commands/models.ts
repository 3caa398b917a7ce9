import { Fault } from "../../base/errors.ts";
import { type Mask, maskUrl } from "../../base/secrets.ts";
import { loadSettings } from "../../home/settings.ts";
import type { Link } from "../../models/endpoint.ts";
import { resolveModels } from "../../models/resolve.ts";
import { listServedModels } from "../../models/served.ts";
import { requireHome } from "../context.ts";
import { type Options, print, printJson, table } from "../output.ts";

const MOST_EXTRAS = 20;

interface ModelRow {
  id: string;
  /** `main`, `fallback` or `listed`. */
  configured: string | undefined;
  /** Undefined when the provider could not be asked. */
  served: boolean | undefined;
}

interface ProviderView {
  provider: string;
  base_url: string | undefined;
  error: string | undefined;
  models: ModelRow[];
}

export async function models(options: Options & { all?: boolean }): Promise<void> {
  const settings = loadSettings(requireHome(options));
  const { chain, named } = resolveModels(settings);
  const byProvider = new Map<string, { link: Link; roles: Map<string, string> }>();
  for (const [at, link] of [...chain, ...named].entries()) {
    const key = `${link.provider} ${link.kind === "model" ? link.urls[0] : ""}`;
    const { roles } = byProvider.get(key) ?? { roles: new Map<string, string>() };
    if (!byProvider.has(key)) byProvider.set(key, { link, roles });
    if (at < chain.length && link.model && !roles.has(link.model))
      roles.set(link.model, at === 0 ? "main" : "fallback");
  }
  const views = await Promise.all(
    Array.from(byProvider.values(), ({ link, roles }) => compare(link, roles, settings.mask)),
  );
  if (options.json) printJson(views);
  else print(views.map((view) => describe(view, options.all ?? false)).join("\n\n"));
}

async function compare(link: Link, roles: Map<string, string>, mask: Mask): Promise<ProviderView> {
  const endpoint = link.kind === "model" ? link : undefined;
  let served: string[] | undefined = link.kind === "echo" ? [link.model] : undefined;
  let error = link.kind === "unusable" ? link.fault.message : undefined;
  try {
    if (endpoint) served = await listServedModels(endpoint);
  } catch (fault) {
    if (!(fault instanceof Fault)) throw fault;
    error = `Could not list its models: ${fault.status ? `HTTP ${fault.status}: ` : ""}${fault.message}`;
  }
  const ids = new Set([...roles.keys(), ...(endpoint?.listed ?? []), ...(served ?? [])]);
  return {
    provider: link.provider,
    base_url: endpoint && mask(maskUrl(endpoint.urls[0])),
    error: error && mask(error),
    models: Array.from(ids, (id) => ({
      id,
      configured: roles.get(id) ?? (endpoint?.listed.includes(id) ? "listed" : undefined),
      served: served?.includes(id),
    })),
  };
}

function describe({ provider, base_url, error, models }: ProviderView, all: boolean): string {
  const shown = all ? models : models.slice(0, models.filter(({ configured }) => configured).length + MOST_EXTRAS);
  const rows = shown.map(({ id, configured, served }) => [
    id,
    configured ?? "-",
    served === undefined ? "unknown" : served ? "yes" : "NO",
  ]);
  return [
    base_url ? `${provider} (${base_url})` : provider,
    error && `  ${error}`,
    rows.length > 0 && table([["MODEL", "CONFIGURED", "SERVED"], ...rows], "  "),
    shown.length < models.length && `  and ${models.length - shown.length} more; --all lists them`,
  ]
    .filter(Boolean)
    .join("\n");
}

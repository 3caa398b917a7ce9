import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { FindingId } from "../../base/findings.ts";
import { isNearby } from "../../base/network.ts";
import { valueAt } from "../../base/records.ts";
import { readAuthFile } from "../../models/addresses.ts";
import { tryEndpoint } from "../../models/call.ts";
import { type Endpoint, hostOf, type Link, labelOf, type Unusable } from "../../models/endpoint.ts";
import { ProviderFault } from "../../models/faults.ts";
import { resolveModels } from "../../models/resolve.ts";
import { listServedModels } from "../../models/served.ts";
import { PROBE_LIMIT } from "../evidence/probe.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { type Check, NotChecked, type Observation } from "../types.ts";

/** Whatever shows one of these, a log, a probe or an incident, it is the same finding. */
export const PROVIDER = "provider";

/** The ways in which a call to a model fails. */
export const CALL_FAULTS: readonly FindingId[] = [
  "provider.auth",
  "provider.forbidden",
  "provider.billing",
  "provider.not_found",
  "provider.rate_limited",
  "provider.unavailable",
];

export const providerSetup: Check = {
  name: "provider settings",
  ids: ["provider.not_configured", "provider.unknown", "provider.key_missing"],
  async run(profile, skip) {
    const { chain, unusable, named } = resolveModels(await profile.serviceSettings());
    const [main] = chain;
    const auth = readAuthFile(profile.home, []);
    const isHermesBusiness = ({ provider, fault }: Unusable): boolean =>
      profile.usedByHermes() &&
      (/not support/.test(fault.message) ||
        !!valueAt(auth, ["credential_pool", provider, 0]) ||
        (provider === "anthropic" && existsSync(join(homedir(), ".claude/.credentials.json"))));

    const inUse = [...chain, ...unusable];
    const spare = named.filter((link) => !inUse.some(({ provider }) => provider === link.provider));
    return [...inUse, ...spare].flatMap((link): Observation[] => {
      if (link.kind !== "unusable") return [];
      if (isHermesBusiness(link)) {
        skip(`Hermes reaches ${link.provider} through a login or a key pool, which Kerux cannot try`);
        return [];
      }
      const severity = link === main ? undefined : spare.includes(link) ? "info" : "warning";
      return [
        {
          id: link.fault.finding ?? "provider.not_configured",
          subject: link.provider,
          evidence: [link.fault.message],
          severity,
        },
      ];
    });
  },
};

/** Each address once, with every model that the settings expect of it. */
function endpointsOf(profile: ProfileEvidence): { endpoint: Endpoint; inUse: string[]; expected: string[] }[] {
  const { chain, named } = resolveModels(profile.settings());
  const isModel = (link: Link): link is Endpoint => link.kind === "model";
  const all = [...chain, ...named].filter(isModel);
  const isSameServer = (a: Endpoint, b: Endpoint): boolean => a.urls[0] === b.urls[0] && a.key?.value === b.key?.value;
  return all
    .filter((endpoint) => all.find((other) => isSameServer(other, endpoint)) === endpoint)
    .map((endpoint) => {
      const inUse = chain
        .filter(isModel)
        .filter((other) => isSameServer(other, endpoint))
        .map(({ model }) => model);
      const listed = all.filter((other) => isSameServer(other, endpoint)).flatMap((other) => other.listed);
      return { endpoint, inUse, expected: [...new Set([...inUse, ...listed])].filter(Boolean) };
    });
}

function describe(fault: ProviderFault): string {
  return `${fault.status ? `HTTP ${fault.status}: ` : ""}${fault.message}`;
}

export const servedModels: Check = {
  name: "model lists",
  ids: ["provider.auth", "provider.unreachable", "model.not_served", "model.not_listed"],
  async run(profile, skip) {
    const endpoints = endpointsOf(profile);
    if (endpoints.length > 0) profile.needNetwork();
    const probes = endpoints.map(async ({ endpoint, inUse, expected }): Promise<Observation[]> => {
      const where = `${endpoint.provider} at ${endpoint.urls[0]}`;
      try {
        return compare(endpoint, expected, await listServedModels(endpoint, PROBE_LIMIT));
      } catch (fault) {
        if (!(fault instanceof ProviderFault)) throw fault;
        const evidence = [`${where}, asked for its models: ${describe(fault)}`];
        // An endpoint that nothing uses harms nothing.
        const severity = inUse.length > 0 ? undefined : "info";
        if (fault.status === 401 && endpoint.urls.length === 1) {
          const remedy = endpoint.key && `Put a valid key in ${endpoint.key.source}, then run \`kerux doctor --deep\`.`;
          return [
            { id: "provider.auth", subject: severity ? endpoint.provider : PROVIDER, evidence, severity, remedy },
          ];
        }
        const isDown = fault.reason === "network" || (fault.status ?? 0) >= 500;
        if (isDown && isNearby(hostOf(endpoint)))
          return [{ id: "provider.unreachable", subject: endpoint.provider, evidence, severity }];
        skip(evidence.join());
        return [];
      }
    });
    return (await Promise.all(probes)).flat();
  },
};

function compare({ provider, family, listed, urls }: Endpoint, expected: string[], served: string[]): Observation[] {
  // A vendor's list leaves out aliases that work, so only a server of one's own is held to its list.
  if (family !== "custom" && family !== "lmstudio" && listed.length === 0) return [];
  const isSame = (a: string, b: string): boolean => a.replace(/:latest$/, "") === b.replace(/:latest$/, "");
  const absent = expected.filter((model) => !served.some((other) => isSame(model, other)));
  const unlisted = listed.length > 0 ? served.filter((model) => !expected.some((other) => isSame(model, other))) : [];
  return [
    ...absent.map(
      (model): Observation => ({
        id: "model.not_served",
        subject: `${provider}/${model}`,
        evidence: [`${urls[0]}/models does not list ${model}`],
      }),
    ),
    ...(unlisted.length > 0
      ? [
          {
            id: "model.not_listed" as const,
            subject: provider,
            evidence: [`${urls[0]}/models also lists ${unlisted.join(", ")}`],
          },
        ]
      : []),
  ];
}

export const realCompletions: Check = {
  name: "real completions",
  ids: [...CALL_FAULTS, "model.call_failed"],
  async run(profile) {
    if (!profile.scope.deep)
      throw new NotChecked("a model list proves little, and only --deep makes a real call to each model");
    profile.needNetwork();
    const found: Observation[] = [];
    // One at a time, since a local server may have to swap each model in.
    for (const { endpoint, expected } of endpointsOf(profile)) {
      for (const model of expected.length > 0 ? expected : [endpoint.model].filter((name) => name !== "any")) {
        try {
          await tryEndpoint({ ...endpoint, model });
        } catch (fault) {
          if (!(fault instanceof ProviderFault)) throw fault;
          const id = fault.finding ?? "model.call_failed";
          found.push({
            id,
            subject: PROVIDER,
            evidence: [`A test call to ${labelOf({ ...endpoint, model })} failed: ${describe(fault)}`],
          });
        }
      }
    }
    return found;
  },
};

import { createHash } from "node:crypto";
import * as z from "zod";
import { UserError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { isMapping } from "../../base/records.ts";
import { didYouMean } from "../../base/text.ts";
import { describeIssues, listOf, optional, orElse, text, unquote } from "../../home/fields.ts";
import { HERMES_PLATFORMS } from "../../home/hermes-keys.ts";
import type { Settings } from "../../home/settings.ts";
import { unsetVariableIn } from "../../home/variables.ts";
import type { Target } from "../../ledger/types.ts";
import { templateFault } from "../http/url.ts";
import type { Address } from "../outlet.ts";
import { OUTLETS } from "../outlets.ts";
import type { Payload } from "./payload.ts";
import { NO_AUTH, standardKey } from "./signature.ts";
import { renderTemplate, spell } from "./template.ts";

/** One entry of a route's `deliver`. */
export interface RouteTarget {
  channel: string;
  /** Templates. */
  address: Address;
  /** The keys of its own `deliver_extra`, if it does not use the route's. */
  ownKeys: string[] | undefined;
  /** For a callback: tells it from the route's others. */
  id?: string;
  secret?: string | undefined;
}

/** It is valid in Hermes. */
export class UnsupportedTarget extends UserError {}

const extraSchema = z.preprocess(unquote, z.record(z.string(), optional(text), "expected a mapping of keys"));
const entrySchema = z.preprocess(
  (entry) => (isMapping(entry) ? entry : { deliver: entry }),
  z.strictObject(
    {
      deliver: z.string("expected a target's name, or a mapping of deliver and deliver_extra"),
      deliver_extra: optional(extraSchema),
    },
    "expected only deliver and deliver_extra",
  ),
);
export const targetsSchema = z.object({
  deliver: orElse(
    listOf(entrySchema, true).refine((list) => list.length > 0, "name at least one target"),
    "log",
  ),
  deliver_extra: orElse(extraSchema, {}),
});

export function extraKeys(channel: string): string[] {
  return [...(OUTLETS.get(channel)?.addressKeys ?? []), ...(channel === "http" ? ["secret"] : [])];
}

/** @throws UserError that begins with the key at fault. */
export function readTargets(deliver: unknown, deliver_extra: unknown, routeSecret: string): RouteTarget[] {
  const parsed = targetsSchema.safeParse({ deliver, deliver_extra });
  if (!parsed.success) throw new UserError(describeIssues(parsed.error));
  return parsed.data.deliver.map(({ deliver: channel, deliver_extra: own }, at) => {
    const { addressKeys } = OUTLETS.get(channel) ?? refuseChannel(channel);
    const extra = own ?? parsed.data.deliver_extra;
    const address = Object.fromEntries(addressKeys.flatMap((key) => (extra[key] ? [[key, extra[key]]] : [])));
    const target = { channel, address, ownKeys: own && Object.keys(own) };
    if (channel !== "http") return target;

    const key = own ? `deliver.${at}.deliver_extra` : "deliver_extra";
    const url = address.url ?? "";
    const secret = "secret" in extra ? (extra.secret ?? "") : routeSecret;
    const faults = { url: unsetFault(url) ?? templateFault(url), secret: unsetFault(secret) ?? secretFault(secret) };
    for (const [name, fault] of Object.entries(faults)) if (fault) throw new UserError(`${key}.${name}: ${fault}`);
    const id = createHash("sha256").update(url).digest("hex").slice(0, 12);
    return { ...target, id, secret: secret === NO_AUTH ? undefined : secret };
  });
}

function refuseChannel(channel: string): never {
  const known = [...OUTLETS.keys()];
  const choices = `use ${known.join(", ")}`;
  if (HERMES_PLATFORMS.includes(channel))
    throw new UnsupportedTarget(`deliver: Kerux cannot send to ${channel} yet; ${choices}`);
  throw new UserError(`deliver: "${channel}" is no target; ${choices}.${didYouMean(channel, known)}`);
}

function unsetFault(value: string): string | undefined {
  const unset = unsetVariableIn(value);
  return unset && `\${${unset}} is not set; add it to .env`;
}

function secretFault(secret: string): string | undefined {
  if (!secret.trim()) return "it is empty; leave it out to sign with the route's secret";
  const isBase64 = /^whsec_[A-Za-z0-9+/]+={0,2}$/.test(secret) && standardKey(secret).length > 0;
  return secret.startsWith("whsec_") && !isBase64 ? "what follows whsec_ must be base64" : undefined;
}

/** The entry that made a stored callback or, if its URL has been edited since, one for the same server. */
export function findCallback(targets: readonly RouteTarget[], id: string, url: string): RouteTarget | undefined {
  return (
    targets.find((target) => target.id === id) ??
    targets.find(({ address }) => address.url && new URL(address.url).origin === new URL(url).origin)
  );
}

/** Where this payload's reply goes. Entries that come out the same count once. */
export function buildTargets(
  route: { name: string; targets: readonly RouteTarget[] },
  owner: string,
  payload: Payload,
  settings: Settings,
): Target[] {
  const built = route.targets.map((entry): Target => {
    const { channel, id } = entry;
    const address = fillAddress(entry, payload, settings);
    if (typeof address === "string") return { channel, address: {}, problem: settings.mask(address) };
    return id ? { channel, address, signer: { owner, route: route.name, entry: id } } : { channel, address };
  });
  return built.length > 1 ? [...new Map(built.map((target) => [JSON.stringify(target), target])).values()] : built;
}

function fillAddress({ channel, address }: RouteTarget, payload: Payload, settings: Settings): Address | string {
  const outlet = OUTLETS.get(channel);
  const write = (value: Json): string => outlet?.escape?.(spell(value)) ?? spell(value);
  const given: Address = {};
  for (const [key, template] of Object.entries(address)) {
    try {
      const { text, unresolved } = renderTemplate(template, payload, write);
      if (unresolved.length > 0)
        return `deliver_extra.${key} has the unresolved placeholder ${unresolved.join(", ")}: the payload has no such field.`;
      given[key] = text;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return `deliver_extra.${key} cannot be filled in: ${error.message}`;
    }
  }
  return outlet?.address(given, settings) ?? {};
}

import { formatJson } from "../../base/json.ts";
import type { Settings } from "../../home/settings.ts";
import type { Target, TurnRequest } from "../../ledger/types.ts";
import { OUTLETS } from "../outlets.ts";
import { type Payload, parsePayload } from "./payload.ts";
import type { OpenRoute } from "./routes.ts";
import { renderTemplate, spell } from "./template.ts";

export interface WebhookEvent {
  event: string;
  /** The profile whose route it is. */
  owner: string;
  payload: Payload;
  /** The route's script made `payload`, so it differs from the body that is stored. */
  scripted: boolean;
}

/** What a route makes of an event. `settings` are those of the profile that will run the turn. */
export function buildRequest(
  route: OpenRoute,
  { event, owner, payload, scripted }: WebhookEvent,
  settings: Settings,
): TurnRequest {
  const whole = (): string =>
    `Webhook event "${event}" on route "${route.name}":\n\n\`\`\`json\n${spell(payload)}\n\`\`\``;
  const { text, resolved, unresolved } = renderTemplate(route.prompt, payload);
  const notices =
    unresolved.length > 0 ? [`The payload has no field for ${unresolved.join(", ")}, which is left as written.`] : [];
  // A template that caught nothing of the payload would hide it from the model altogether.
  const missesAll = !route.deliver_only && resolved === 0 && unresolved.length > 0;
  return {
    text: text.trim() === "" ? whole() : missesAll ? `${text}\n\n${whole()}` : text,
    notices,
    skills: route.deliver_only ? [] : route.skills,
    skillsRequired: route.skills_required,
    toolsets: route.toolsets,
    targets: [buildTarget(route, payload, settings)],
    origin: { event, owner, ...(scripted ? { scripted: formatJson(payload) } : {}) },
  };
}

/** The same event through the route as it is now, so that a retry gains from whatever was mended. */
export function rebuildRequest(
  route: OpenRoute,
  { origin }: TurnRequest,
  body: Uint8Array,
  settings: Settings,
): TurnRequest {
  const payload = parsePayload(origin.scripted ? Buffer.from(origin.scripted) : body);
  return buildRequest(
    route,
    {
      event: origin.event ?? "unknown",
      owner: origin.owner ?? settings.home.profile,
      payload,
      scripted: !!origin.scripted,
    },
    settings,
  );
}

function buildTarget(
  { deliver: channel, address: templates }: OpenRoute,
  payload: Payload,
  settings: Settings,
): Target {
  const outlet = OUTLETS.get(channel);
  const given: Target["address"] = {};
  for (const [key, template] of Object.entries(templates)) {
    if (!outlet?.addressKeys.includes(key)) continue;
    const { text, unresolved } = renderTemplate(template, payload);
    if (unresolved.length > 0) {
      const problem = `deliver_extra.${key} has the unresolved placeholder ${unresolved.join(", ")}: the payload has no such field.`;
      return { channel, address: {}, problem };
    }
    given[key] = text;
  }
  const address = outlet?.address(given, settings) ?? {};
  return typeof address === "string" ? { channel, address: {}, problem: address } : { channel, address };
}

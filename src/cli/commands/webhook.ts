import { UserError } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import { reviewRoute } from "../../channels/webhook/route-review.ts";
import { routeJson } from "../../channels/webhook/route-view.ts";
import { buildRoutes, type Route } from "../../channels/webhook/routes.ts";
import { changeSubscription, subscriptionName } from "../../channels/webhook/subscriptions.ts";
import { Setup } from "../../gateway/setup.ts";
import { names } from "../../home/fields.ts";
import { generateSecret } from "../../home/starter.ts";
import { requireHome } from "../context.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";

interface SubscribeOptions extends Options {
  prompt?: string;
  events?: string;
  skills?: string;
  skillsRequired?: boolean;
  description?: string;
  deliver: string;
  deliverChatId?: string;
  deliverExtra?: string[];
  deliverOnly?: boolean;
  secret?: string;
  reveal?: boolean;
}

export async function subscribe(options: SubscribeOptions, typedName: string): Promise<void> {
  const setup = new Setup(requireHome(options));
  const { settings, home } = setup;
  const name = subscriptionName(typedName);
  if (setup.routes.get(name)?.origin === "config") {
    throw new UserError(
      `${home.config} has a route "${name}", which would win. Choose another name, or edit that route.`,
    );
  }
  const entry = toEntry(options, name);
  const route = buildRoutes(settings, { [name]: entry }).routes.get(name) as Route;
  if (route.state !== "open") throw new UserError(`Not saved. ${route.problem}`);

  const replaced = await changeSubscription(home, name, entry);
  const view = routeJson(route, settings, options.reveal);
  if (options.json) printJson(view);
  else {
    const secret = options.reveal ? route.secret : `in ${home.subscriptions}; \`kerux webhook list --reveal\` shows it`;
    print(
      `${replaced ? "Replaced" : "Added"} the route "${name}".`,
      table(
        [
          ["URL", view.url],
          ["Secret", secret],
          ["Test", `kerux webhook test ${name}`],
        ],
        "  ",
      ),
    );
  }
  setup.refresh();
  const skillWarnings = setup.skillProblems().filter(({ subject }) => subject.startsWith(`${name}/`));
  for (const { message } of reviewRoute(route, settings)) remark(`warning: ${message}`);
  for (const { evidence } of skillWarnings) remark(`warning: ${evidence}`);
  if (!settings.config.platforms.webhook.enabled)
    remark("warning: Webhooks are off. Run: kerux config set platforms.webhook.enabled true");
}

/** In Hermes's format, so that Hermes can serve it too. */
function toEntry(options: SubscribeOptions, name: string): Record<string, unknown> {
  const list = (typed: string | undefined): unknown => names.safeParse(typed || []).data ?? typed;
  const extra = (options.deliverExtra ?? []).map((pair) => {
    const [, key, value] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
    if (!key) throw new UserError(`--deliver-extra takes key=value, and "${pair}" is not that.`);
    return [key, value];
  });
  if (options.deliverChatId) extra.push(["chat_id", options.deliverChatId]);
  return {
    description: options.description ?? `Subscription ${name}`,
    events: list(options.events),
    secret: options.secret ?? generateSecret(),
    prompt: options.prompt ?? "",
    skills: list(options.skills),
    deliver: options.deliver,
    ...(extra.length > 0 ? { deliver_extra: Object.fromEntries(extra) } : {}),
    ...(options.deliverOnly ? { deliver_only: true } : {}),
    ...(options.skillsRequired ? { skills_required: true } : {}),
    created_at: new Date().toISOString().replace(/\.\d+/, ""),
  };
}

export function list(options: Options & { reveal?: boolean }): void {
  const setup = new Setup(requireHome(options));
  const routes = Array.from(setup.routes.values(), (route) => routeJson(route, setup.settings, options.reveal));
  const rows = routes.map(({ name, origin, state, events, skills, deliver, url, secret, problem }) => [
    ...[name, origin, state, events.join(",") || "all", skills.join(",") || "-", deliver ?? "-"],
    ...(options.reveal ? [secret ?? "-"] : []),
    problem ?? url,
  ]);
  const header = [
    "ROUTE",
    "FROM",
    "STATE",
    "EVENTS",
    "SKILLS",
    "DELIVER",
    ...(options.reveal ? ["SECRET"] : []),
    "URL",
  ];
  if (options.json) printJson(routes);
  else print(rows.length > 0 ? table([header, ...rows]) : "No routes. Add one with `kerux webhook subscribe NAME`.");
  if (setup.brokenFiles[0])
    throw new UserError(`Subscriptions are missing from this list. ${setup.brokenFiles[0].evidence}`);
}

export async function remove(options: Options, typedName: string): Promise<void> {
  const home = requireHome(options);
  const name = typedName.trim().toLowerCase().replaceAll(" ", "-");
  if ((await changeSubscription(home, typedName)) || (await changeSubscription(home, name)))
    return print(`Removed the route "${name}".`);
  const { routes } = new Setup(home);
  if (routes.has(name))
    throw new UserError(`"${name}" is in config.yaml. Run: kerux config unset platforms.webhook.extra.routes.${name}`);
  throw new UserError(
    `There is no subscription "${name}".${didYouMean(name, [...routes.keys()])} \`kerux webhook list\` shows the routes.`,
  );
}

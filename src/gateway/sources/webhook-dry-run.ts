import { UserError } from "../../base/errors.ts";
import { masked } from "../../base/secrets.ts";
import type { SkillUse } from "../../base/steps.ts";
import { BadPayload, type Payload, parsePayload } from "../../channels/webhook/payload.ts";
import { type Plan, planTurn } from "../../channels/webhook/plan.ts";
import type { OpenRoute } from "../../channels/webhook/routes.ts";
import { runScript } from "../../channels/webhook/script.ts";
import { turnForJob } from "../../cron/request.ts";
import { existingHome } from "../../home/paths.ts";
import { describeTarget } from "../../ledger/outbox.ts";
import type { Panel } from "../../ledger/types.ts";
import { Setup } from "../setup.ts";
import { memberConversation } from "./panel.ts";
import { previewPrompt } from "./webhook-preview.ts";

export interface Sample {
  body: string;
  event: string;
  /** What an error calls the body. */
  label: string;
}

/** What one profile's model would be sent. */
export interface Run {
  profile: string;
  system: string;
  prompt: string;
  skills: SkillUse[];
  tools: string[];
}

export interface Planned {
  kind: "planned";
  conversation: string | undefined;
  coalesceKey: string | undefined;
  job: string | undefined;
  panel: Panel | undefined;
  targets: string[];
  notices: string[];
  /** Why the turn would be parked, or would wait. */
  problems: string[];
  message: string;
  /** None where no model is called. */
  runs: Run[];
}

export type DryRun = Planned | { kind: "ignored"; reason: string };

/** What would become of an event, masked. Only the route's script runs: nothing is stored or sent. */
export async function dryRun(owner: Setup, route: OpenRoute, sample: Sample): Promise<DryRun> {
  const { event } = sample;
  const setupOf = (profile = owner.home.profile): Setup =>
    profile === owner.home.profile ? owner : new Setup(existingHome(owner.home.root, profile));
  const runner = setupOf(route.profile);
  const payload = await shape(route, readPayload(sample), event, runner);
  if (typeof payload === "string") return { kind: "ignored", reason: payload };

  const plan = planTurn(
    route,
    { event, payload, owner: owner.home.profile, scripted: !!route.script },
    runner.settings,
  );
  const { request } = plan;
  // It throws if the job is missing or off.
  const job = route.cron_job ? turnForJob(runner.settings, route.cron_job, request.text) : undefined;
  const callsModel = !route.deliver_only && !route.cron_job;
  const setups = callsModel ? (request.panel?.profiles.map(setupOf) ?? [runner]) : [];
  const runs: Run[] = [];
  for (const setup of setups) runs.push(await runOf(setup, route, plan, runner));
  const mask = (text: string): string =>
    [owner, runner, ...setups].reduce((left, { settings }) => settings.mask(left), text);

  const targets = (job?.request ?? request).targets.map((target) =>
    target.problem ? target.channel : describeTarget(target),
  );
  const missing = runs.flatMap(({ skills }) => skills.filter((skill) => "problem" in skill));
  const problems = [
    request.problem,
    ...request.targets.map(({ problem }) => problem),
    ...(request.skillsRequired ? missing.map(({ name }) => `The turn would wait for the skill "${name}".`) : []),
  ].filter((problem) => problem !== undefined);
  const { text: message, notices, panel } = request;
  const place = { conversation: plan.conversation, coalesceKey: plan.group?.key, job: route.cron_job };
  return masked({ kind: "planned", ...place, panel, targets, notices, problems, message, runs }, mask);
}

function readPayload({ body, label }: Sample): Payload {
  try {
    return parsePayload(Buffer.from(body));
  } catch (cause) {
    throw cause instanceof BadPayload ? new UserError(`${label} cannot be read: ${cause.message}.`, { cause }) : cause;
  }
}

/** The payload that the prompt is made from, or why the route drops it. */
async function shape(
  route: OpenRoute,
  payload: Payload,
  event: string,
  { settings }: Setup,
): Promise<Payload | string> {
  if (route.events.length > 0 && !route.events.includes(event)) return `the route does not list "${event}"`;
  const header = (name: string): string | undefined => (name === "x-github-event" ? event : undefined);
  if (!(await route.filter({ payload, event, header }))) return "a filter does not match";
  if (!route.script) return payload;
  const input = { payload, event, deliveryId: "dry-run" };
  return (await runScript(route.script, input, settings, new AbortController().signal)) ?? "the script drops it";
}

async function runOf(
  setup: Setup,
  { name }: OpenRoute,
  { request, conversation = "" }: Plan,
  runner: Setup,
): Promise<Run> {
  const place = request.panel ? memberConversation({ profile: runner.home.profile, conversation }) : conversation;
  const { system, instructions, preface, payload, skills, tools } = await previewPrompt(setup, name, place, request);
  return {
    profile: setup.home.profile,
    system: [system, instructions].filter(Boolean).join("\n\n"),
    prompt: preface + payload,
    skills,
    tools: tools.map((tool) => tool.name),
  };
}

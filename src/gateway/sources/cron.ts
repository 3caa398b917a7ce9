import { statSync } from "node:fs";
import { UserError } from "../../base/errors.ts";
import type { Env } from "../../base/fetch.ts";
import { isSecretName } from "../../base/secrets.ts";
import { readEntries } from "../../cron/file.ts";
import { findEntry, requireJob } from "../../cron/job.ts";
import { composeMessage } from "../../cron/message.ts";
import { type Plan, planOf, withPlan } from "../../cron/plan.ts";
import { noteRun } from "../../cron/presence.ts";
import { jobRequest } from "../../cron/request.ts";
import { trackRun } from "../../cron/runs.ts";
import { runScript } from "../../cron/script.ts";
import { takeSlot } from "../../cron/slots.ts";
import { asksForSilence, failureNotice, isAllQuiet, wrapResponse } from "../../cron/wording.ts";
import { appendEvent } from "../../ledger/steps.ts";
import { baseEnvironment, passedVariables } from "../../tools/terminal/environment.ts";
import type { Result } from "../commands/types.ts";
import type { Scene } from "../turn/scene.ts";
import { thinkUnlessIdle } from "../turn/think-unless-idle.ts";
import type { Work } from "./index.ts";

/** One run of a scheduled job. The scheduler brings its end to the job's files. */
export const work: Work = async (scene) => {
  const { turn, request, journal, setup } = scene;
  const { config, home } = setup.settings;
  noteRun(home);
  if (turn.retries > 0 || turn.needs_setup) await followJob(scene);
  await takeSlot(journal, config.cron.max_parallel_jobs);

  const folder = turn.kind === "agent" && config.terminal.backend === "local" && request.overrides?.cwd;
  if (folder && !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    return conclude(scene, { error: `Its workdir ${folder} is not a folder.` });

  const plan = await withScriptResult(scene, planOf(request));
  const { output = "", error } = plan.scriptResult ?? {};
  if (plan.script && !error && isAllQuiet(output)) return conclude(scene, { response: output, isSilent: true });
  if (turn.kind === "script")
    return conclude(scene, error ? { error } : { response: output, isSilent: asksForSilence(output) });

  const overrides = { ...request.overrides, yolo: config.approvals.cron_mode === "approve" };
  const response = await thinkWhileActive({
    ...scene,
    request: { ...request, overrides, text: composeMessage(plan, home) },
  });
  // A model's silence must not hide that the script failed.
  const isSilent = asksForSilence(response);
  return conclude(scene, isSilent && error ? { error } : { response, error, isSilent });
};

function conclude(
  { turn, request, setup }: Scene,
  { response, error, isSilent = false }: { response?: string; error?: string | undefined; isSilent?: boolean },
): Result {
  const plan = planOf(request);
  const { config, mask } = setup.settings;
  const text = response ?? failureNotice(plan, error ?? "");
  return {
    reply: config.cron.wrap_response && response !== undefined ? wrapResponse(plan, text) : text,
    silent: isSilent,
    async effect(tx) {
      if (error) await appendEvent(tx, turn.id, "failed", error);
      await trackRun(tx, turn.profile, turn.id, response === undefined ? {} : { response: mask(response) });
    },
  };
}

/** A run that needed the operator takes its job as it is now, since the job may be what was mended. */
async function followJob({ turn, request, journal, setup: { settings }, log }: Scene): Promise<void> {
  const plan = planOf(request);
  try {
    const job = requireJob(findEntry(readEntries(settings.home), plan.job), settings.config.timezone);
    const fresh = jobRequest(job, settings, plan);
    const scriptResult = job.script === plan.script ? plan.scriptResult : undefined;
    const rebuilt = withPlan(fresh, { ...planOf(fresh), scriptResult });
    if (job.no_agent !== (turn.kind === "script") || JSON.stringify(rebuilt) === JSON.stringify(request)) return;
    await journal.replaceRequest(rebuilt);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return log.info(`The run goes on as it was first asked for. ${error.message}`, { turn: turn.id });
  }
  await journal.obtain(async () => ({ reason: "Its job has changed, so it begins anew.", until: Date.now() }));
}

/** Only the operator's retry runs a script again, and only one that failed. */
async function withScriptResult(scene: Scene, plan: Plan): Promise<Plan> {
  const { turn, request, journal, setup, signal } = scene;
  const { script: name, scriptResult: known } = plan;
  if (!name || (known && (!known.error || known.retries === turn.retries))) return plan;
  const { settings } = setup;
  const run = { name, turnId: turn.id, attempt: turn.retries, env: scriptEnvironment(scene), settings, signal };
  const done = { ...plan, scriptResult: { ...(await runScript(run)), retries: turn.retries } };
  await journal.replaceRequest(withPlan(request, done));
  return done;
}

/** What a shell gets, and whatever in the home's .env is no secret, which scripts written for Hermes expect. */
function scriptEnvironment({ turn, setup }: Scene): Env {
  const { settings } = setup;
  const { env, ownVariables, mask } = settings;
  const plain = ownVariables.filter((name) => !isSecretName(name) && mask(env[name] ?? "") === env[name]);
  return {
    ...Object.fromEntries(plain.map((name) => [name, env[name]])),
    ...baseEnvironment(settings),
    ...Object.fromEntries(passedVariables(settings, setup.skillsFor(turn.source))),
  };
}

function thinkWhileActive(scene: Scene): Promise<string> {
  const seconds = scene.setup.settings.config.cron.inactivity_timeout_seconds;
  const why = `Neither the model nor a tool gave a result for ${seconds} s (cron.inactivity_timeout_seconds).`;
  return thinkUnlessIdle(scene, seconds, why);
}

import { isSilence } from "../../agent/loop.ts";
import { Fault } from "../../base/errors.ts";
import { rebuildRequest } from "../../channels/webhook/request.ts";
import { sitOut } from "../../ledger/coalesce.ts";
import type { Answer, Outcome, TurnRequest } from "../../ledger/types.ts";
import { runCommand } from "../commands/index.ts";
import type { Result } from "../commands/types.ts";
import { toDeliveries } from "../delivery.ts";
import { SOURCES } from "../sources/index.ts";
import { fetchEarlierFiles } from "./attachments.ts";
import type { Scene } from "./scene.ts";
import { think } from "./think.ts";

/** Does a claimed turn's work by its kind, and cuts the answer to its channels' sizes. */
export async function runTurn(claimed: Scene): Promise<Outcome> {
  const scene = { ...claimed, request: await currentRequest(claimed) };
  const { turn, request, setup, log } = scene;
  // Found out before a model is paid for.
  const problem = request.problem ?? (request.targets.every((target) => target.problem) && request.targets[0]?.problem);
  if (problem) throw new Fault("permanent", setup.settings.mask(problem));
  if (request.hold && turn.retries === 0) await sitOut(scene.journal, request.hold);

  await fetchEarlierFiles(scene);

  const { reply, effect, silent, ...answer } = await work(scene);
  if (silent ?? (turn.kind === "agent" && !turn.awaited && isSilence(reply))) return { kind: "silent", effect };
  const { settings } = setup;
  const masked = settings.mask(reply);
  if (masked !== reply) log.warn("The reply held one of this profile's secrets, which is masked.", { turn: turn.id });
  const result = answer.result && settings.mask(answer.result);
  const context = {
    ...{ settings, turn, result },
    question: request.question,
    origin: request.origin,
    cluster: scene.ledger.store.cluster,
    sendsFiles: request.sendsFiles ?? (turn.kind === "agent" && !!request.session),
  };
  return {
    kind: "answered",
    reply: masked,
    result,
    effect,
    deliveries: await toDeliveries(masked, request.targets, turn.id, context),
  };
}

async function work(scene: Scene): Promise<Result & Answer> {
  if (scene.turn.kind === "deliver_only") return { reply: scene.request.text };
  if (scene.turn.kind === "command") return runCommand(scene);
  if (scene.request.startsJob)
    return (await import("../sources/webhook-job.ts")).startJob(scene, scene.request.startsJob);
  if (scene.request.panel) return (await import("../sources/panel.ts")).convene(scene, scene.request.panel);
  if (scene.request.contract || scene.request.member) return (await import("../sources/webhook.ts")).work(scene);
  const source = scene.request.delegation ? undefined : SOURCES.get(scene.turn.source);
  return source ? (await source()).work(scene) : { reply: await think(scene) };
}

/** A webhook's turn that needed the operator goes through its route again, since the route may be what was mended. */
async function currentRequest({ turn, request, journal, setup, findRoute }: Scene): Promise<TurnRequest> {
  const route = turn.source === "webhook" && !turn.parent_id ? findRoute(turn.route, request.origin.owner) : undefined;
  const isSameKind = route?.state === "open" && route.deliver_only === (turn.kind === "deliver_only");
  if (!isSameKind || (turn.retries === 0 && !turn.needs_setup)) return request;
  const rebuilt = rebuildRequest(route, request, await journal.payload(), setup.settings);
  if (JSON.stringify(rebuilt) !== JSON.stringify(request)) await journal.replaceRequest(rebuilt);
  return rebuilt;
}

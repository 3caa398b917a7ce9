import { runAgent } from "../../agent/loop.ts";
import type { AgentEvent, Invocation, ReplyCheck, Tool } from "../../agent/types.ts";
import { namesModel, type OtherModel } from "../../models/choice.ts";
import { readSession, type Session, stateOf } from "../../sessions/records.ts";
import { grantedServers, type Offer, toOffer, toolStates } from "../../tools/choose.ts";
import type { ToolContext } from "../../tools/types.ts";
import { approve } from "./approve.ts";
import type { TurnModels } from "./models.ts";
import { makePrompt, objectionToCommand } from "./prompt.ts";
import type { Scene } from "./scene.ts";
import { servicesFor } from "./services.ts";
import { joinSession } from "./session.ts";
import { improveTitle } from "./title.ts";

/** Joins a turn to its session, tools and models, and runs the agent loop. */
export async function think(scene: Scene, check?: ReplyCheck): Promise<string> {
  const { turn, request, setup, signal } = scene;
  const { settings } = setup;
  const joined = await joinSession(scene);
  const { session, journal } = joined;
  const objection = journal.steps.length === 0 && objectionToCommand(scene, journal.earlier);
  if (objection) return objection;

  const offer = await offerFor(scene);
  const models = modelsFor(scene, session);
  const reply = await runAgent({
    model: models.model,
    tools: bindTools(scene, session, offer, models),
    unavailable: offer.unavailable,
    journal,
    makePrompt: () => makePrompt(scene, joined, offer),
    approve: (concern, { number }) => approve(scene, session, concern, number, models.consult),
    maxRounds: request.overrides?.maxRounds ?? settings.config.agent.max_turns,
    compression: models.compression,
    check,
    mask: settings.mask,
    stream: request.watched ? { secrets: settings.secrets } : undefined,
    signal,
    emit: (event) => report(scene, event),
  });
  if (request.session && !session.title && turn.source !== "webhook")
    improveTitle(scene, session, reply, models.consult);
  return reply;
}

export async function offerFor({ turn, request, mcp, signal, setup: { settings } }: Scene): Promise<Offer> {
  const states = await toolStates(settings, turn.source, request.toolsets);
  const without = request.delegation?.without ?? request.job?.without ?? [];
  const servers = await mcp?.offer(grantedServers(settings, turn.source, request.toolsets), signal);
  const all = [...states, ...(servers?.states ?? [])].filter(({ name }) => !without.includes(name));
  return toOffer(all, servers?.notices);
}

export function modelsFor(scene: Scene, session: Session): TurnModels {
  const { turn, request, ledger } = scene;
  return scene.models.forTurn({
    id: turn.id,
    choice: modelChoice(scene, session),
    session: session.key,
    // A route's turns are sessions of their own, and have only their system prompt in common.
    cache: { key: request.session ? session.key : `${turn.profile}/${turn.route}`, isConversation: !!request.session },
    todos: async () => stateOf(await readSession(ledger.store.read, session.key)).todos ?? [],
  });
}

/** The first that names a model: `delegation` for a child, the caller's choice, the session's `/model`. */
export function modelChoice({ request, setup }: Scene, session: Session | undefined): OtherModel {
  const choices: (OtherModel | undefined)[] = [
    request.delegation && { ...setup.settings.config.delegation, setting: "delegation" },
    request.overrides,
    stateOf(session).choice,
  ];
  return choices.find((choice) => choice && namesModel(choice)) ?? {};
}

function bindTools(scene: Scene, session: Session, offer: Offer, { consult }: TurnModels): Tool[] {
  const { turn, request, setup, ledger, log } = scene;
  const contextOf = ({ number, signal }: Invocation): ToolContext => ({
    ...{ settings: setup.settings, skills: setup.skillsFor(turn.source), log, db: ledger.store.read },
    ...{ platform: turn.source, sessionId: session.id, cwd: request.overrides?.cwd, signal, consult },
    write: (work) => scene.journal.write(work).finally(() => ledger.wakeWorkers()),
    origin: {
      turnId: turn.id,
      call: number,
      conversation: turn.conversation,
      targets: request.targets,
      notes: request.origin,
    },
    offered: offer.tools.map(({ name }) => name),
    turn: servicesFor(scene, session, number),
  });
  return offer.tools.map(({ review, run, ...tool }) => ({
    ...tool,
    review: review && (async (args, invocation) => review(args, contextOf(invocation))),
    run: (args, invocation) => run(args, contextOf(invocation)),
  }));
}

function report({ turn: { id: turn }, ledger, log }: Scene, event: AgentEvent): void {
  if (event.type === "tool_crashed") log.error(`The tool ${event.name} failed unexpectedly`, event.error, { turn });
  else if (event.type === "secret_masked")
    log.warn("The reply held one of this profile's secrets, which is masked.", { turn });
  else if (event.type === "summary_failed")
    log.warn(`The history stays as it is, since it could not be summarised: ${event.error}`, { turn });
  else if (event.type === "afterword") log.warn(`Left out of the checked reply: ${event.text}`, { turn });
  else if (event.type === "cut_short")
    log.warn("The reply is incomplete and says so. Raise model.max_tokens.", { turn });
  else {
    if (event.type === "compressed") log.info("History summarised", { turn, before: event.before, after: event.after });
    if (event.type === "tool_finished")
      log.info(event.failed ? "Tool failed" : "Tool ran", { turn, tool: event.name, ms: event.ms });
    ledger.emit("progress", turn, event);
  }
}

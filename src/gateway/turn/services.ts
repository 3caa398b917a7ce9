import { UserError } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import { homeTargets, parseTarget } from "../../channels/targets.ts";
import { runChildren } from "../../ledger/offspring.ts";
import { describeTarget } from "../../ledger/outbox.ts";
import { plainRequest, post } from "../../ledger/posts.ts";
import { ask } from "../../ledger/questions.ts";
import type { TurnRequest } from "../../ledger/types.ts";
import { watchSend } from "../../ledger/watch.ts";
import { changeState, readSession, type Session, stateOf } from "../../sessions/records.ts";
import { grantedServers } from "../../tools/choose.ts";
import type { Sending, Task, TurnServices } from "../../tools/types.ts";
import { notify, pledge } from "../pledges.ts";
import type { Scene } from "./scene.ts";

const SEND_PATIENCE = 10 * SECOND;
const NOT_FOR_CHILDREN = ["clarify", "memory", "send_message", "execute_code", "cronjob", "restart_gateway"];

/** What the turn's call number `call` can ask of the ledger. */
export function servicesFor(scene: Scene, session: Session, call: number): TurnServices {
  const { turn, request, journal, ledger, setup } = scene;
  const { config, mask } = setup.settings;
  return {
    ask(question, choices) {
      const { audience } = request;
      if (!audience) throw new UserError("Nobody is present to answer. Decide yourself, and say what you assumed.");
      const patienceMs = config.agent.clarify_timeout * SECOND;
      return ask(journal, {
        name: `ask-${call}`,
        kind: "clarify",
        text: mask(question),
        choices: choices.map(mask),
        audience,
        patienceMs,
      });
    },
    async delegate(tasks) {
      const requests = tasks.map((task) => childRequest(scene, session, task));
      const endings = await runChildren(journal, `task-${call}`, requests, config.delegation.max_concurrent_children);
      return endings.map((ending) =>
        ending.state === "answered"
          ? { turnId: ending.turnId, summary: ending.reply }
          : { turnId: ending.turnId, error: ending.cause },
      );
    },
    send: (target, text) => send(scene, `send-${call}`, target, text),
    targets: async () => [...new Set([...homeTargets(setup.settings), ...request.targets].map(describeTarget))],
    servers: (platform, own) => grantedServers(setup.settings, platform, own),
    async todos(change) {
      if (change)
        await journal.write((tx) => changeState(tx, session.key, ({ todos = [] }) => ({ todos: change(todos) })));
      return stateOf(await readSession(ledger.store.read, session.key)).todos ?? [];
    },
    // A caller that asks once and leaves would never see the new turn.
    notify:
      request.session && request.audience && !request.audience.leaves && turn.source !== "api_server"
        ? (text, keeps) => notify(scene, text, keeps)
        : undefined,
    pledge: (name, lastWords) => pledge(scene, name, lastWords),
  };
}

function childRequest({ request, setup }: Scene, session: Session, { goal, context, orchestrator }: Task): TurnRequest {
  const { max_iterations, max_spawn_depth } = setup.settings.config.delegation;
  const isChosen = request.overrides?.model || request.overrides?.provider;
  const depth = (request.delegation?.depth ?? 0) + 1;
  const without = orchestrator && depth < max_spawn_depth ? NOT_FOR_CHILDREN : [...NOT_FOR_CHILDREN, "delegate_task"];
  return {
    ...plainRequest(context ? `${goal}\n\nContext:\n${context}` : goal, []),
    ...{ toolsets: request.toolsets, audience: request.audience, watched: request.watched },
    overrides: {
      ...request.overrides,
      ...(isChosen ? {} : stateOf(session).choice),
      maxRounds: max_iterations,
      instructions: undefined,
    },
    delegation: {
      ...{ depth, root: request.delegation?.root ?? session.key, parent: session.key },
      without: [...without, ...(request.job?.without ?? [])],
    },
  };
}

async function send(
  { request, journal, ledger, setup, signal }: Scene,
  name: string,
  to: string,
  text: string,
): Promise<Sending> {
  const target = parseTarget(to, setup.settings);
  const message = {
    name,
    text: setup.settings.mask(text),
    targets: [target],
    sendsFiles: request.sendsFiles ?? !!request.session,
  };
  const turnId = await journal.write((tx, turn) => post(tx, ledger, turn, message));
  const sent = await watchSend(ledger, turnId, SEND_PATIENCE, signal);
  const state = sent?.status === "delivered" ? "delivered" : !sent || sent.status === "owed" ? "owed" : "failed";
  return { turnId, target: describeTarget(target), state, cause: sent?.cause ?? undefined };
}

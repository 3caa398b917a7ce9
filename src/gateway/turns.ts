import { runAgent } from "../agent/loop.ts";
import { buildPrompt } from "../agent/prompt.ts";
import type { AgentEvent, Journal, Tool } from "../agent/types.ts";
import { Fault } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { AgentStep, Prompt, Step } from "../base/steps.ts";
import { countCharacters } from "../base/text.ts";
import { rebuildRequest } from "../channels/webhook/request.ts";
import type { Route } from "../channels/webhook/routes.ts";
import type { TurnJournal } from "../ledger/journal.ts";
import type { Monitor } from "../ledger/monitor.ts";
import type { Claim, Outcome, Turn, TurnRequest } from "../ledger/types.ts";
import { readStandingContext } from "../memory/context.ts";
import { ModelChain } from "../models/chain.ts";
import { loadNamed } from "../skills/bundles.ts";
import { renderIndex, renderSkill, skillProblems } from "../skills/render.ts";
import { chooseToolsets, createTools } from "../tools/toolsets.ts";
import { toDeliveries } from "./delivery.ts";
import { observeModels } from "./model-health.ts";
import type { Setup } from "./setup.ts";

/** Joins a claimed turn to the agent loop, and its answer to the channels. */
export class TurnRunner {
  readonly #models = new ModelChain();

  constructor(
    private readonly setup: Setup,
    private readonly monitor: Monitor,
    private readonly log: Log,
    private readonly findRoute: (name: string, owner: string | undefined) => Route | undefined,
  ) {}

  async run(claim: Claim, journal: TurnJournal, signal: AbortSignal): Promise<Outcome> {
    const { turn } = claim;
    const request = await this.#currentRequest(claim, journal);
    // Found out before a model is paid for.
    const problem = request.targets.find((target) => target.problem)?.problem;
    if (problem) throw new Fault("permanent", this.setup.settings.mask(problem));

    const reply = turn.kind === "deliver_only" ? request.text : await this.#think(turn, request, journal, signal);
    if (turn.kind === "agent" && reply.trim().toUpperCase() === "[SILENT]") return { kind: "silent" };
    const masked = this.setup.settings.mask(reply);
    if (masked !== reply) this.#logEvent(turn.id, { type: "secret_masked" });
    return { kind: "answered", reply: masked, deliveries: await toDeliveries(masked, request.targets, turn.id) };
  }

  /** A turn that needed the operator goes through its route again, since the route may be what was mended. */
  async #currentRequest({ turn, request }: Claim, journal: TurnJournal): Promise<TurnRequest> {
    const route = this.findRoute(turn.route, request.origin.owner);
    const isSameKind = route?.state === "open" && route.deliver_only === (turn.kind === "deliver_only");
    if (!isSameKind || (turn.retries === 0 && !turn.needs_setup)) return request;
    const rebuilt = rebuildRequest(route, request, await journal.payload(), this.setup.settings);
    if (JSON.stringify(rebuilt) !== JSON.stringify(request)) await journal.replaceRequest(rebuilt);
    return rebuilt;
  }

  async #think(turn: Turn, request: TurnRequest, journal: TurnJournal, signal: AbortSignal): Promise<string> {
    const { settings, skills } = this.setup;
    const toolsets = chooseToolsets(settings, request.toolsets).enabled;
    const tools = createTools(toolsets, { settings, skills, sessionId: turn.id });
    return runAgent({
      model: (modelRequest, context) => {
        const current = this.setup.settings;
        return this.#models.complete(
          current,
          modelRequest,
          context,
          observeModels(this.monitor, this.log, turn.id, current),
        );
      },
      tools,
      journal: forAgent(await journal.read(), journal),
      makePrompt: () => this.#makePrompt(turn, request, tools, toolsets),
      maxRounds: settings.config.agent.max_turns,
      mask: settings.mask,
      signal,
      emit: (event) => this.#logEvent(turn.id, event),
    });
  }

  #makePrompt(turn: Turn, request: TurnRequest, tools: Tool[], toolsets: string[]): Prompt {
    const { settings, skills: library, home } = this.setup;
    const skills = loadNamed(library, home, request.skills);
    const problems = skillProblems(skills.loads, turn.route);
    for (const problem of problems) {
      this.log.warn(problem.evidence, { turn: turn.id });
      // An incident for a route that is gone could never be resolved by mending it.
      if (this.findRoute(turn.route, request.origin.owner)?.state === "open")
        this.monitor.raise(problem, { turn: turn.id });
    }
    if (request.skillsRequired && problems.length > 0) {
      throw new Fault(
        "operator",
        `${problems.map(({ evidence }) => evidence).join(". ")}. The route has skills_required.`,
      );
    }

    const context = readStandingContext(settings);
    this.monitor.reconcile({ findings: ["memory."] }, context.problems);
    const offered = { tools: tools.map(({ name }) => name), toolsets };
    const prompt = buildPrompt({
      payload: request.text,
      notices: request.notices,
      skills,
      renderSkill: (skill, text) => renderSkill(skill, text, settings, turn.id),
      skillIndex: toolsets.includes("skills") ? renderIndex(library, offered) : "",
      context,
      operatorPrompt: settings.config.agent.system_prompt,
      tools,
    });
    const loaded = prompt.skills.flatMap((skill) => ("problem" in skill ? [] : [`${skill.name}:${skill.characters}`]));
    const message_len = countCharacters(prompt.preface) + countCharacters(prompt.payload);
    this.log.info("Turn started", {
      turn: turn.id,
      route: turn.route,
      skills: loaded.join(",") || undefined,
      message_len,
    });
    return prompt;
  }

  #logEvent(turn: string, event: AgentEvent): void {
    if (event.type === "tool_crashed")
      this.log.error(`The tool ${event.name} failed unexpectedly`, event.error, { turn });
    else if (event.type === "secret_masked")
      this.log.warn("The reply held one of this profile's secrets, which is masked.", { turn });
    else if (event.type === "cut_short")
      this.log.warn("The reply is incomplete and says so. Raise model.max_tokens.", { turn });
    else this.log.info(event.failed ? "Tool failed" : "Tool ran", { turn, tool: event.name, ms: event.ms });
  }
}

function forAgent(stored: Step[], journal: TurnJournal): Journal {
  const isAgentStep = (step: Step): step is AgentStep => step.type !== "event" && step.type !== "send";
  const lastRetry = stored.findLastIndex((step) => step.type === "event" && step.event === "retried");
  const earlier = stored.slice(0, lastRetry + 1).filter(isAgentStep);
  // With no reply to build on, a retry starts over, and so gains from a mended prompt or skill.
  const hasReply = earlier.some((step) => step.type === "model_reply");
  const kept = hasReply ? earlier.slice(earlier.findLastIndex((step) => step.type === "prompt")) : [];
  const steps = [...kept, ...stored.slice(lastRetry + 1).filter(isAgentStep)];
  return { steps, retriedAt: kept.length, append: (step) => journal.append(step) };
}

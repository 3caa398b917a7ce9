import { lastUserMessage, toMessages } from "../../agent/history.ts";
import { buildPrompt } from "../../agent/prompt.ts";
import { dueReminders } from "../../agent/reminders.ts";
import { byReason, type Setting } from "../../agent/system-prompt.ts";
import { COMMANDS } from "../../base/commands.ts";
import { Fault } from "../../base/errors.ts";
import type { AgentStep, Prompt } from "../../base/steps.ts";
import { countCharacters, didYouMean } from "../../base/text.ts";
import { readHistory, readSystemPrompt } from "../../sessions/history.ts";
import { stateOf } from "../../sessions/records.ts";
import { type LoadedSkills, loadNamed } from "../../skills/bundles.ts";
import { slugOf } from "../../skills/frontmatter.ts";
import { skillProblems } from "../../skills/render.ts";
import type { Offer } from "../../tools/choose.ts";
import { receiveAttachments } from "./attachments.ts";
import { renderForTurn, writeSystemPrompt } from "./knowledge.ts";
import { decline, type Scene } from "./scene.ts";
import type { Joined } from "./session.ts";

/** The answer to a `/retry` or `/skill` that no model needs to see. */
export function objectionToCommand(scene: Scene, earlier: readonly AgentStep[]): string | undefined {
  const why = whyNot(scene, earlier);
  return why && decline(scene, why);
}

function whyNot({ turn, request: { command }, setup }: Scene, earlier: readonly AgentStep[]): string | undefined {
  if (!command) return undefined;
  if (command.name === "retry")
    return lastUserMessage(toMessages(earlier)) ? undefined : "There is no message to retry.";
  const library = setup.skillsFor(turn.source);
  const { loads } = loadNamed(library, setup.home, [command.name]);
  const [load] = loads;
  if (!load || loads.length > 1 || load.kind === "loaded") return undefined;
  if (library.find(command.name).length > 0 || load.kind !== "missing")
    return `The skill "${load.name}" cannot be used: ${load.cause}.`;
  const known = [...Object.keys(COMMANDS), ...library.list().map(({ name }) => slugOf(name))];
  return `/${command.name} is neither a command nor a skill.${didYouMean(command.name, known)} /help lists them.`;
}

export async function makePrompt(scene: Scene, { session, journal }: Joined, offer: Offer): Promise<Prompt> {
  const { turn, request, setup, ledger, log } = scene;
  // Events that share a history are still a stranger's text.
  const isChat = request.session && turn.source !== "webhook";
  const setting: Setting = request.delegation ? "task" : request.job ? "job" : isChat ? "chat" : "event";
  const isRetry = request.command?.name === "retry";
  // The journal's history is read without images.
  const again = isRetry
    ? lastUserMessage(toMessages(await readHistory(ledger.store.read, session.key, turn.id, true)))
    : undefined;
  const skills = loadSkills(scene, [
    ...request.skills.filter((name) => !isInHistory(name, journal.earlier)),
    ...(request.command && !again ? [request.command.name] : []),
  ]);
  const attached = await receiveAttachments(scene);

  const { memory, skills: skillSettings } = setup.settings.config;
  const intervals = { memory: memory.nudge_interval, skill_manage: skillSettings.creation_nudge_interval };
  const due = setting === "chat" && !again ? dueReminders(journal.earlier, intervals) : [];
  const reminders = due.filter(({ tool }) => offer.tools.some(({ name }) => name === tool));

  const kept = request.session && (await readSystemPrompt(ledger.store.read, session.key, turn.id));
  const prompt = await buildPrompt({
    setting,
    system: kept ?? writeSystemPrompt(scene, setting, offer),
    payload: again?.text ?? request.text,
    notices: [...request.notices, ...attached.notices, ...offer.notices, ...reminders.map(({ text }) => text)],
    skills,
    renderSkill: (skill, text) => renderForTurn(scene, skill, text, session.id),
    tools: offer.tools,
  });
  const loaded = prompt.skills.flatMap((skill) => ("problem" in skill ? [] : [`${skill.name}:${skill.characters}`]));
  const message_len = countCharacters(prompt.preface) + countCharacters(prompt.payload);
  log.info("Turn started", { turn: turn.id, route: turn.route, skills: loaded.join(",") || undefined, message_len });
  for (const [tools, why] of kept ? [] : byReason(offer.broken))
    log.warn(`The tool ${tools} is unavailable: ${why}`, { turn: turn.id });
  for (const notice of offer.notices) log.warn(`The model is told: ${notice}`, { turn: turn.id });

  const images = [...(again?.images ?? []), ...(request.images ?? []), ...attached.images];
  return {
    ...prompt,
    instructions:
      [stateOf(session).instructions, request.overrides?.instructions].filter(Boolean).join("\n") || undefined,
    images: images.length > 0 ? images : undefined,
    replaces: again && true,
    reminders: reminders.length > 0 ? reminders.map(({ tool }) => tool) : undefined,
  };
}

/** A chat's own skill comes with each of its messages, and is needed once. */
function isInHistory(name: string, earlier: readonly AgentStep[]): boolean {
  const mark = slugOf(name);
  return earlier.some(
    (step, at) =>
      step.type === "prompt" &&
      step.skills.some((skill) => "path" in skill && slugOf(skill.name) === mark) &&
      // Unanswered or taken back, it may have left the history.
      earlier[at + 1]?.type === "model_reply" &&
      !earlier.slice(at + 1).some(({ type }) => type === "rewind"),
  );
}

function loadSkills({ turn, request, setup, monitor, log, findRoute }: Scene, names: string[]): LoadedSkills {
  const skills = loadNamed(setup.skillsFor(turn.source), setup.home, names);
  const problems = skillProblems(skills.loads, turn.route);
  for (const problem of problems) {
    log.warn(problem.evidence, { turn: turn.id });
    // An incident for a route that is gone could never be resolved by mending it.
    if (turn.source === "webhook" && findRoute(turn.route, request.origin.owner)?.state === "open")
      monitor.raise(problem, { turn: turn.id });
  }
  if (request.skillsRequired && problems.length > 0) {
    throw new Fault(
      "operator",
      `${problems.map(({ evidence }) => evidence).join(". ")}. The route has skills_required.`,
    );
  }
  return skills;
}

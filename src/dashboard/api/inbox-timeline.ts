import type { ToolCall } from "../../base/messages.ts";
import type { Mask } from "../../base/secrets.ts";
import type { EventName } from "../../base/steps.ts";
import { countCharacters, formatBytes, oneLine, plural } from "../../base/text.ts";
import { kindOfFailure, type Story } from "../../ledger/inbox.ts";
import type { StoredStep } from "../../ledger/steps.ts";
import type { Moment, Text } from "./inbox.types.ts";

const NOTE = 200;
const [FIRST, LAST] = [100, 200];

/** A moment before its texts are masked and cut. */
type Draft = Pick<Moment, "kind" | "title"> &
  Partial<Pick<Moment, "at" | "tone" | "note" | "ms">> & {
    texts?: Record<string, string | undefined>;
    isFailure?: boolean;
  };

const EVENTS: Record<EventName, [title: string, tone: Moment["tone"]]> = {
  warning: ["Warning", "warning"],
  waiting: ["Waiting", "warning"],
  asked: ["Asked", "warning"],
  convened: ["Panel convened", "plain"],
  decided: ["Decided", "plain"],
  interrupted: ["Interrupted", "warning"],
  answered: ["Answered", "good"],
  parked: ["Parked", "bad"],
  failed: ["Failed", "bad"],
  retried: ["Retried", "plain"],
  cancelled: ["Cancelled", "warning"],
};

const size = (text: string): string => plural(countCharacters(text), "character");

/** One message from receipt to delivery. An outage of hours takes one entry for each distinct failure. */
export function timelineOf(
  { turn, request, payload, steps }: Story,
  mask: Mask,
  quote: (text: string) => Text,
): Moment[] {
  const { event = "unknown" } = request.origin;
  const facts = [
    `${turn.source} ${turn.route}`,
    event !== "unknown" && event,
    payload.length > 0 && formatBytes(payload.length),
  ];
  const drafts: Draft[] = [
    { kind: "received", title: "Received", note: facts.filter(Boolean).join(", ") },
    ...request.notices.map((note): Draft => ({ kind: "event", tone: "warning", title: "Warning", note })),
    ...steps.flatMap((step, at) => describe(step, at, steps).map((draft) => ({ at: step.at, ...draft }))),
  ];
  const moments: Moment[] = [];
  const streak = new Map<string, Moment>();
  for (const { at = turn.received_at, kind, tone = "plain", title, note = "", ms = null, texts, isFailure } of drafts) {
    if (kind === "event" && title === EVENTS.waiting[0] && streak.size > 0) continue;
    if (!isFailure) streak.clear();
    const key = `${title} ${kindOfFailure(note)}`;
    const earlier = streak.get(key);
    if (earlier) {
      earlier.repeats = { times: (earlier.repeats?.times ?? 1) + 1, lastAt: at };
      continue;
    }
    const line = oneLine(mask(note), NOTE);
    const all = Object.entries({ ...(line.length >= NOTE && { "In full": note }), ...texts });
    const quoted = all.flatMap(([label, text]) => (text ? [{ label, ...quote(text) }] : []));
    const moment = { at, kind, tone, title, note: line, ms, texts: quoted, repeats: null };
    moments.push(moment);
    if (isFailure) streak.set(key, moment);
  }
  return moments;
}

/** Leaves out the middle of a very long one, and says so. */
export function shorten(moments: Moment[]): Moment[] {
  const left = moments.slice(FIRST, -LAST);
  if (!left[0]) return moments;
  const title = `${plural(left.length, "step")} left out`;
  const gap: Moment = {
    at: left[0].at,
    kind: "gap",
    tone: "plain",
    title,
    note: "",
    ms: null,
    texts: [],
    repeats: null,
  };
  return [...moments.slice(0, FIRST), gap, ...moments.slice(-LAST)];
}

function describe(step: StoredStep, index: number, steps: readonly StoredStep[]): Draft[] {
  switch (step.type) {
    case "prompt": {
      const skills = step.skills.map(
        (skill): Draft =>
          "problem" in skill
            ? { kind: "skill", tone: "bad", title: skill.name, note: `Not loaded: ${skill.problem}` }
            : { kind: "skill", title: skill.name, note: `${plural(skill.characters, "character")}, ${skill.path}` },
      );
      const { system, instructions, preface, payload, tools } = step;
      const texts = {
        ...{ "System prompt": system, Instructions: instructions, "Skills and notices": preface, Message: payload },
        Tools: tools.map(({ name }) => name).join(", "),
      };
      return [
        ...skills,
        { kind: "prompt", title: "Prompt", note: `${size(payload)}, ${plural(tools.length, "tool")}`, texts },
      ];
    }
    case "model_failure": {
      const note =
        step.status && !step.error.includes(`${step.status}`) ? `HTTP ${step.status}: ${step.error}` : step.error;
      return [
        { kind: "model", tone: "bad", title: `${step.provider}/${step.model}`, note, ms: step.ms, isFailure: true },
      ];
    }
    case "model_reply": {
      const { message, usage, ms } = step;
      const calls = message.toolCalls.map(({ name }) => name).join(", ");
      const tokens = usage ? `; ${plural(usage.input, "token")} in, ${usage.output.toLocaleString("en-US")} out` : "";
      const note = `${calls ? `Calls ${calls}` : `Replied, ${size(message.text)}`}${tokens}`;
      const texts = { Reasoning: message.reasoning, Reply: message.text };
      return [{ kind: "model", title: `${step.provider}/${step.model}`, note, ms, texts }];
    }
    case "tool_start": {
      const { call, result } = roundOf(step.callId, index, steps);
      const draft: Draft = { kind: "tool", tone: "warning", title: step.name, note: "Started, with no result" };
      return result ? [] : [{ ...draft, texts: { Arguments: call?.arguments } }];
    }
    case "tool_result": {
      const { call, start } = roundOf(step.callId, index, steps);
      const note = step.failed ? `Failed: ${step.text}` : size(step.text);
      const texts = { Arguments: call?.malformed ?? call?.arguments, Result: step.text, "In full": undefined };
      const ms = start ? step.at - start.at : null;
      return [{ kind: "tool", tone: step.failed ? "bad" : "plain", title: step.name, note, ms, texts }];
    }
    case "nudge":
      if (step.rejected) return [{ kind: "event", tone: "warning", title: "Reply rejected", note: step.rejected }];
      return step.stopped ? [] : [{ kind: "event", title: "Asked to go on", note: step.text }];
    case "summary":
      return [
        {
          kind: "summary",
          title: "History summarised",
          note: `${plural(step.kept.length, "message")} kept`,
          texts: { Summary: step.text },
        },
      ];
    case "send": {
      const part = step.of > 1 ? `, part ${step.part} of ${step.of}` : "";
      const outcome = step.error
        ? ({ tone: "bad", note: step.error, isFailure: true } as const)
        : ({ tone: "good", note: "Sent" } as const);
      return [{ kind: "send", title: step.target + part, ...outcome }];
    }
    case "event": {
      const [title, tone] = EVENTS[step.event];
      const note = step.event === "answered" && step.detail !== "[SILENT]" ? size(step.detail) : step.detail;
      return [{ kind: "event", tone, title, note, texts: { Result: step.result } }];
    }
    default:
      return [];
  }
}

/** A call's steps. Only those between two replies count, since some providers give every call the same id. */
function roundOf(
  callId: string,
  index: number,
  steps: readonly StoredStep[],
): { call: ToolCall | undefined; start: StoredStep | undefined; result: StoredStep | undefined } {
  let [from, to] = [index, index];
  while (from > 0 && steps[from]?.type !== "model_reply") from--;
  while (to < steps.length && steps[to]?.type !== "model_reply") to++;
  const [reply, ...round] = steps.slice(from, to);
  const find = (type: string): StoredStep | undefined =>
    round.findLast((step) => step.type === type && "callId" in step && step.callId === callId);
  const call = reply?.type === "model_reply" ? reply.message.toolCalls.find(({ id }) => id === callId) : undefined;
  return { call, start: find("tool_start"), result: find("tool_result") };
}

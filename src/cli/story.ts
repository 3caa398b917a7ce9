import type { Mask } from "../base/secrets.ts";
import { masked } from "../base/secrets.ts";
import { countCharacters, oneLine, plural } from "../base/text.ts";
import { formatDuration, formatLocalTime } from "../base/time.ts";
import { type Entry, kindOfFailure, type Story } from "../ledger/inbox.ts";
import { describeTarget, outcomesOf } from "../ledger/outbox.ts";
import { whyGone } from "../ledger/prune.ts";
import type { StoredStep } from "../ledger/steps.ts";
import { isoTime, table } from "./output.ts";

const PREVIEW_LINES = 12;
const PREVIEW_CHARACTERS = 1000;

export function entryJson(turn: Entry): Record<string, unknown> {
  const { id, profile, source, route, kind, conversation, delivery_id, state, status, cause, attempts } = turn;
  const times = {
    received_at: turn.received_at,
    finished_at: turn.finished_at,
    next_attempt_at: turn.due_at,
    deadline: turn.deadline,
  };
  return {
    ...{ id, profile, source, route, kind, conversation, delivery_id, state, status, cause, attempts },
    ...{ parent_id: turn.parent_id, session_id: turn.session?.slice(profile.length + 1) },
    ...Object.fromEntries(Object.entries(times).map(([name, time]) => [name, isoTime(time)])),
  };
}

export function storyJson({ turn, payload, request, steps, parts, reply, members }: Story, mask: Mask): unknown {
  const story = {
    ...entryJson(turn),
    event: request.origin.event,
    payload: new TextDecoder().decode(payload),
    payload_gone: whyGone(request),
    prompt: request.text,
    notices: request.notices,
    reply,
    members: members.map(entryJson),
    steps: steps.map((step) => ({ ...step, at: isoTime(step.at) })),
    parts: parts.map(({ target, part, part_count, state, attempts, reason, sent_at, due_at }) => ({
      ...{ target: describeTarget(JSON.parse(target)), part, of: part_count, state, attempts, cause: reason },
      ...{ sent_at: isoTime(sent_at), next_attempt_at: isoTime(due_at) },
    })),
  };
  return masked(story, mask);
}

/** One message from receipt to delivery. Unless `full`, repeats are folded and long texts are cut, with a mark. */
export function formatStory(story: Story, mask: Mask, full: boolean): string {
  const { turn, request, payload, steps, reply } = story;
  const gone = whyGone(request);
  const received = `${gone ? "" : `${plural(payload.length, "byte")}, `}${request.origin.event ? `event ${request.origin.event}, ` : ""}delivery id ${turn.delivery_id}`;
  const lines: Line[] = [
    { at: turn.received_at, label: "received", text: received },
    ...request.notices.map((text) => ({ at: turn.received_at, label: "warning", text })),
    ...steps.flatMap((step) => describeStep(step).map((line) => ({ at: step.at, ...line }))),
  ];
  const rows = (full ? lines : fold(lines)).map(({ at, label, text, note }) => [
    formatLocalTime(at),
    label,
    oneLine(mask(text), full ? Number.POSITIVE_INFINITY : 600) + (note ? ` (${note})` : ""),
  ]);
  const quote = (title: string, text: string): string =>
    `\n${title}, ${size(text)}:\n${(full ? mask(text) : preview(mask(text))).replace(/^/gm, "  ")}`;
  return [
    `${turn.id}  ${turn.status}  (profile ${turn.profile}, ${turn.source} route ${turn.route})`,
    "",
    table(rows),
    ...outcomes(story, mask),
    gone ? `\n${gone}` : quote("Prompt", request.text),
    ...(reply === undefined ? [] : [quote("Reply", reply)]),
    ...nextStep(story),
  ].join("\n");
}

/** How each member of a panel, and each of several targets, stands. */
function outcomes({ members, parts }: Story, mask: Mask): string[] {
  const targets = outcomesOf(parts);
  const rows = [
    ...members.map(({ id, status, cause }) => ["member", id, status, cause]),
    ...(targets.length > 1 ? targets : []).map(({ target, state, reason }) => [
      "target",
      describeTarget(JSON.parse(target)),
      state,
      reason,
    ]),
  ];
  return rows.length > 0 ? ["", table(rows.map((row) => row.map((cell) => oneLine(mask(cell ?? ""), 300))))] : [];
}

interface Line {
  at: number;
  label: string;
  text: string;
  /** Differs between repeats, so it is left out when they are compared. */
  note?: string;
}

function size(text: string): string {
  return plural(countCharacters(text), "character");
}

function describeStep(step: StoredStep): Omit<Line, "at">[] {
  switch (step.type) {
    case "prompt":
      return [
        ...step.skills.map((skill) => ({
          label: "skill",
          text: `${skill.name}: ${"problem" in skill ? `NOT LOADED: ${skill.problem}` : `${plural(skill.characters, "character")}, ${skill.path}`}`,
        })),
        {
          label: "prompt",
          text: `${size(step.payload)} from the payload; tools: ${step.tools.map(({ name }) => name).join(", ") || "none"}`,
        },
      ];
    case "model_reply":
    case "model_failure": {
      const who = `${step.provider} ${step.model}${step.status ? `: HTTP ${step.status}` : ""}`;
      if (step.type === "model_failure")
        return [{ label: "model", text: `${who}: failed: ${step.error}`, note: formatDuration(step.ms) }];
      const calls = step.message.toolCalls.map((call) => `${call.name} ${oneLine(call.arguments, 100)}`).join(", ");
      const tokens = step.usage ? `, ${step.usage.input} tokens in, ${step.usage.output} out` : "";
      return [
        {
          label: "model",
          text: `${who}: ${calls ? `calls ${calls}` : `replied, ${size(step.message.text)}`}`,
          note: formatDuration(step.ms) + tokens,
        },
      ];
    }
    case "tool_result":
      return [{ label: "tool", text: `${step.name}: ${step.failed ? `failed: ${step.text}` : size(step.text)}` }];
    case "nudge":
      if (step.rejected) return [{ label: "rejected", text: step.rejected }];
      return step.stopped ? [] : [{ label: "model", text: "reached its output limit, and was asked to go on" }];
    case "summary":
      return [{ label: "summary", text: `${size(step.text)}, with ${plural(step.kept.length, "message")} kept` }];
    case "send":
      return [
        {
          label: "send",
          text: `${step.target}, part ${step.part}/${step.of}: ${step.error ? `failed: ${step.error}` : "sent"}`,
        },
      ];
    case "event":
      return [
        {
          label: step.event,
          text: step.event === "answered" && step.detail !== "[SILENT]" ? size(step.detail) : step.detail,
        },
      ];
    default:
      return [];
  }
}

/** An outage of hours takes a line for each distinct failure. */
function fold(lines: Line[]): Line[] {
  const folded: Line[] = [];
  let streak = new Map<string, { line: Line; times: number }>();
  for (const line of lines) {
    const isFailure = line.text.includes(": failed: ");
    if (line.label === "waiting" && streak.size > 0) continue;
    if (!isFailure) streak = new Map();
    const key = line.text.replace(/(?<=: failed: ).*/s, kindOfFailure);
    const earlier = streak.get(key);
    if (earlier) earlier.line.note = `${++earlier.times} times, last at ${formatLocalTime(line.at)}`;
    else folded.push(line);
    if (isFailure && !earlier) streak.set(key, { line, times: 1 });
  }
  return folded;
}

function preview(text: string): string {
  const start = text.slice(0, PREVIEW_CHARACTERS).split("\n").slice(0, PREVIEW_LINES).join("\n");
  return start.length < text.length ? `${start}\n[… --full shows the rest]` : text;
}

function nextStep({ turn, parts }: Story): string[] {
  if (turn.status === "parked")
    return ["", `Parked: ${turn.cause}`, `Once that is mended: kerux inbox retry ${turn.id}`];
  if (turn.status !== "waiting" && turn.status !== "owed") return [];
  const dueAt = turn.due_at ?? parts.find((part) => part.due_at !== null)?.due_at;
  const next = dueAt
    ? `Next try at ${formatLocalTime(dueAt)}, or now: kerux inbox retry ${turn.id}`
    : "Earlier replies to the same chat go first.";
  return [
    "",
    `${turn.status === "owed" ? "The reply is owed" : "Waiting"}${turn.cause ? `: ${turn.cause}` : "."}`,
    next,
  ];
}

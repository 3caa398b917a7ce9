import type { Mapping } from "../../base/records.ts";
import type { Mask } from "../../base/secrets.ts";
import { masked } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { formatLocalTime } from "../../base/time.ts";
import type { Totals } from "../../sessions/list.ts";
import type { Session } from "../../sessions/records.ts";
import type { Entry } from "../../sessions/rows.ts";
import { isoTime, table } from "../output.ts";

// Sessions as people, scripts and Hermes's tools read them. Everything is masked before it is cut.

const TOOL_LINE = 200;

export const figure = (count: number): string => count.toLocaleString("en-US");

const parentOf = ({ parent, profile }: Session): string | null => parent?.slice(profile.length + 1) ?? null;

export function sessionJson(session: Session, mask: Mask): Mapping {
  const { key: _key, state: _state, messages, tool_calls, ...rest } = session;
  const times = {
    started_at: isoTime(rest.started_at),
    active_at: isoTime(rest.active_at),
    ended_at: isoTime(rest.ended_at),
  };
  return masked(
    { ...rest, ...times, parent: parentOf(session), message_count: messages, tool_call_count: tool_calls },
    mask,
  );
}

export function entryJson({ id, at, role, text, toolCalls, callId, toolName, rewound }: Entry, mask: Mask): Mapping {
  const tools = { tool_calls: toolCalls, tool_call_id: callId, tool_name: toolName };
  return masked({ id, at: isoTime(at), role, content: text, ...tools, rewound: rewound ?? false }, mask);
}

function describeTokens({ input_tokens, output_tokens, cached_tokens }: Omit<Totals, "sessions">): string {
  return `${figure(input_tokens)} in (${figure(cached_tokens)} cached), ${figure(output_tokens)} out`;
}

export function describeSession(session: Session, mask: Mask): string {
  const { ended_at, end_reason } = session;
  const facts = [
    ["Session", session.id],
    ["Title", session.title],
    ["Source", session.source],
    ["Goes on in", session.conversation],
    ["Parent", parentOf(session)],
    ["Model", session.model],
    ["Started", formatLocalTime(session.started_at)],
    ["Last active", formatLocalTime(session.active_at)],
    ["Ended", ended_at && `${formatLocalTime(ended_at)}${end_reason ? ` (${end_reason})` : ""}`],
    ["Messages", `${figure(session.messages)}, with ${figure(session.tool_calls)} calls of tools`],
    ["Tokens", describeTokens(session)],
  ];
  return table(facts.flatMap(([name, value]) => (value ? [[String(name), mask(String(value))]] : [])));
}

/** Undefined for an entry that says nothing. */
export function describeEntry(entry: Entry, mask: Mask, isFull: boolean): string | undefined {
  const { role, text, toolCalls = [], toolName, at, rewound } = masked(entry, mask);
  const brief = (long: string): string => (isFull ? long : oneLine(long, TOOL_LINE));
  const calls = toolCalls.map((call) => brief(`→ ${call.name} ${call.arguments}`));
  const body = [role === "tool" ? brief(text) : text, ...calls].filter(Boolean).join("\n");
  const heading = [formatLocalTime(at), role, toolName, rewound && "(taken back)"].filter(Boolean).join(" ");
  return body ? `\n${heading}\n${body.replace(/^(?=.)/gm, "  ")}` : undefined;
}

/** With the names and units of Hermes's tables. */
export function exportLine(session: Session, entries: Entry[], mask: Mask): string {
  const { id, source, title, model, ended_at, end_reason, output_tokens, cached_tokens } = session;
  const messages = entries.map(({ text, images = [], toolCalls, ...entry }) => {
    const parts = images.map(({ mediaType, base64 }) => ({
      type: "image_url",
      image_url: { url: `data:${mediaType};base64,${base64}` },
    }));
    return {
      ...{ id: entry.id, session_id: id, role: entry.role, timestamp: entry.at / 1000 },
      content: parts.length > 0 ? [{ type: "text", text }, ...parts] : text,
      tool_calls: toolCalls?.map((call) => ({
        id: call.id,
        type: "function",
        function: { name: call.name, arguments: call.arguments },
      })),
      ...{ tool_call_id: entry.callId, tool_name: entry.toolName, reasoning: entry.reasoning },
      active: entry.rewound ? 0 : 1,
    };
  });
  const line = {
    ...{ id, source, title, model, parent_session_id: parentOf(session) },
    ...{ started_at: session.started_at / 1000, ended_at: ended_at && ended_at / 1000, end_reason },
    ...{ message_count: session.messages, tool_call_count: session.tool_calls },
    ...{ input_tokens: session.input_tokens - cached_tokens, output_tokens, cache_read_tokens: cached_tokens },
    messages,
  };
  return `${JSON.stringify(masked(line, mask), (_, value) => value ?? null)}\n`;
}

import type { Problem } from "../../base/findings.ts";
import { maskAssignments } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { formatDuration, formatLocalTime } from "../../base/time.ts";
import type { LogLine } from "../../hermes/log.ts";
import type { Observation } from "../types.ts";

/** A log line with its source and time. It is cut only after the runner has masked it. */
export function quote({ source, time, message }: LogLine): string {
  return `${source}, ${formatLocalTime(time)}: ${maskAssignments(oneLine(message, Number.POSITIVE_INFINITY))}`;
}

export function ago(time: number): string {
  return `${formatDuration(Math.max(0, Date.now() - time))} ago`;
}

/** The first few, with the rest counted. */
export function some(items: readonly string[], limit = 5): string[] {
  return items.length > limit ? [...items.slice(0, limit), `and ${items.length - limit} more`] : [...items];
}

/** The log without what was said on other platforms, which could pass for news of this one. */
export function linesFor(platform: string, log: readonly LogLine[]): LogLine[] {
  return log.filter((line) => !isTraffic(line) || line.message.startsWith(`inbound message: platform=${platform} `));
}

/** Lines that repeat what someone wrote. Whatever they hold, they are no evidence of a fault. */
export function isTraffic({ message }: LogLine): boolean {
  return /^(inbound message|conversation turn|\[webhook\] Response for)/.test(message);
}

/** What the gateway would raise as an incident, as the doctor reports it. */
export function observed({ finding, subject, evidence }: Problem): Observation {
  return { id: finding, subject, evidence: [evidence] };
}

export function ifAny(id: Observation["id"], subject: string, evidence: string[]): Observation[] {
  return evidence.length > 0 ? [{ id, subject, evidence }] : [];
}

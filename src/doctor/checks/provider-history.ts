import type { FindingId } from "../../base/findings.ts";
import { plural } from "../../base/text.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import type { LogLine } from "../../hermes/log.ts";
import { NoSystemd } from "../../hermes/units.ts";
import { isTraffic, quote } from "../evidence/quote.ts";
import type { Check, Observation } from "../types.ts";
import { PROVIDER } from "./providers.ts";

const FAILED = /API call failed|Non-retryable (client )?error/;
const SDK_ERROR =
  /\b(Authentication|PermissionDenied|NotFound|RateLimit|APIConnection|APITimeout|InternalServer)Error\b|Error code: \d{3}/;
/** Tools, channels and side tasks call other services, with errors that look the same. */
const NOT_THE_MODEL = /tool|mcp|platform|auxiliary|title/i;
/** Only where it is written as a status: 401 is also a number of tokens. */
const STATUS = /(?:\bHTTP|Error code:|\bstatus(?:_code)?[=:])\s*(\d{3})\b/;
const STATUS_OF_TYPE: Record<string, number> = {
  Authentication: 401,
  PermissionDenied: 403,
  NotFound: 404,
  RateLimit: 429,
  InternalServer: 500,
};
const GAVE_UP = /after \d+ retries|Non-retryable|attempt (\d+)\/\1\b/;

interface Failure {
  line: LogLine;
  id: FindingId;
  status: number | undefined;
  model: string | undefined;
}

function modelIn(message: string): string | undefined {
  return (/\bmodel=(\S+)|Model: (\S+)|[Tt]he model [`'"]?([^\s`'"]+)/.exec(message) ?? []).slice(1).find(Boolean);
}

function toFailure(line: LogLine): Failure | undefined {
  const { message, level, logger } = line;
  if (level === "info" || level === "debug" || isTraffic(line) || NOT_THE_MODEL.test(logger)) return undefined;
  if (!FAILED.test(message) && !SDK_ERROR.test(message)) return undefined;
  const status = Number(STATUS.exec(message)?.[1]) || STATUS_OF_TYPE[SDK_ERROR.exec(message)?.[1] ?? ""];
  const id = idFor(status, message);
  return id && { line, id, status, model: modelIn(message) };
}

function idFor(status: number | undefined, message: string): FindingId | undefined {
  if (status === 401) return "provider.auth";
  if (status === 402) return "provider.billing";
  if (status === 403) return "provider.forbidden";
  if (status === 404) return "provider.not_found";
  if (status === 429) return "provider.rate_limited";
  const isOutage = status ? status >= 500 || status === 408 : /time(d )?out|connection/i.test(message);
  return isOutage ? "provider.unavailable" : undefined;
}

/** Hermes logs "response ready" for an error's text too, so it counts only if nothing failed during that turn. */
function isSuccess({ message, time }: LogLine, failures: readonly Failure[]): boolean {
  if (message.startsWith("API call #")) return true;
  if (!message.startsWith("response ready") || message.includes("api_calls=0")) return false;
  const began = time - (Number(/ time=([\d.]+)s/.exec(message)?.[1] ?? 0) + 1) * SECOND;
  return !failures.some(({ line }) => line.time >= began && line.time <= time + SECOND);
}

export const providerHistory: Check = {
  name: "provider errors in logs",
  ids: [
    "provider.auth",
    "provider.forbidden",
    "provider.billing",
    "provider.not_found",
    "provider.rate_limited",
    "provider.unavailable",
  ],
  async run(profile, skip) {
    const [log, journal] = await Promise.all([profile.log(), profile.journal()]);
    if (journal instanceof NoSystemd) skip(`the journal was not read: ${journal.message}`);
    const failures = log.flatMap((line) => toFailure(line) ?? []);
    for (const [at, failure] of failures.entries()) {
      const earlier = failures[at - 1];
      if (earlier?.id === failure.id && failure.line.time - earlier.line.time < MINUTE) failure.model ??= earlier.model;
    }
    const reading = profile.reading();
    const main = "settings" in reading ? reading.settings.config.model.default : undefined;
    const successes = log.filter((line) => isSuccess(line, failures));
    const lastOfAny = successes.at(-1)?.time ?? 0;
    // A fallback's success does not show that the main model works again.
    const lastOfMain = successes.findLast(({ message }) => (modelIn(message) ?? main) === main)?.time ?? 0;
    const standing = failures.filter(
      ({ line, model }) => line.time >= (main && model === main ? lastOfMain : lastOfAny),
    );

    return [...new Set(standing.map(({ id }) => id))].flatMap((id): Observation[] => {
      const group = standing.filter((failure) => failure.id === id);
      const last = group.at(-1) as Failure;
      // A passing fault that a retry cured leaves no line that says so.
      const isPassing = id === "provider.rate_limited" || id === "provider.unavailable";
      const isSustained = id === "provider.unavailable" && group.length >= 3;
      if (isPassing && !isSustained && !group.some(({ line }) => GAVE_UP.test(line.message))) return [];
      const models = [...new Set(group.flatMap(({ model }) => model ?? []))].join(", ") || main;
      const summary = `${plural(group.length, "log line")} of ${last.status ? `HTTP ${last.status}` : "timeouts or lost connections"}`;
      return [
        {
          id,
          subject: PROVIDER,
          evidence: [`${summary}${models ? ` for ${models}` : ""}, and no later success`, quote(last.line)],
        },
      ];
    });
  },
};

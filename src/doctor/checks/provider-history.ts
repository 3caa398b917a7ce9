import type { FindingId } from "../../base/findings.ts";
import { plural } from "../../base/text.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import type { LogLine } from "../../hermes/log.ts";
import { NoSystemd } from "../../hermes/units.ts";
import { isTraffic, quote } from "../evidence/quote.ts";
import type { Check, Observation } from "../types.ts";
import { CALL_FAULTS, PROVIDER } from "./providers.ts";

const FAILED =
  /API (call )?failed|Non-retryable (client )?error|(Rate limited|provider failed) after|Provider authentication failed/;
/** Whatever its words, a status that the agent's loop complains of is the model's. */
const AGENT_LOOP = /^(run_agent|agent\.conversation_loop)$/;
const SDK_ERROR =
  /\b(Authentication|PermissionDenied|NotFound|RateLimit|APIConnection|APITimeout|InternalServer)Error\b|Error code: \d{3}/;
/** Tools, channels and side tasks call other services, with errors that look the same. */
const NOT_THE_MODEL = /tool|mcp|platform|auxiliary|title/i;
/** Only where it is written as a status: 401 is also a number of tokens. */
const STATUS =
  /(?<=(?:\bHTTP|Error code:|\bstatus(?:_code)?[=:]) ?)\d{3}\b|\b\d{3}(?= (?:Unauthorized|Forbidden|Not Found|Too Many))/;
const STATUS_OF_TYPE: Record<string, number> = {
  Authentication: 401,
  PermissionDenied: 403,
  NotFound: 404,
  RateLimit: 429,
  InternalServer: 500,
};
const GAVE_UP = /after (?:\d+ )?retries|Max retries|Non-retryable|attempt (\d+)\/\1\b/;

interface Failure {
  line: LogLine;
  /** Its index in the log. */
  place: number;
  id: FindingId;
  status: number | undefined;
  model: string | undefined;
}

function modelIn(message: string): string | undefined {
  const byHermes = /\b(?:model=|Model: )(\S+)/;
  const byProvider = /\bmodel [\\`'"]*([^\s\\`'"]+)[\\`'"]* (?:does not exist|(?:is |was )?not found)/i;
  return (byHermes.exec(message) ?? byProvider.exec(message))?.[1];
}

function toFailure(line: LogLine, place: number): Failure | undefined {
  const { message, level, logger } = line;
  if (level === "info" || level === "debug" || isTraffic(line) || NOT_THE_MODEL.test(logger)) return undefined;
  const isFromLoop = AGENT_LOOP.test(logger) && STATUS.test(message);
  if (!isFromLoop && !FAILED.test(message) && !SDK_ERROR.test(message)) return undefined;
  const status = Number(STATUS.exec(message)?.[0]) || STATUS_OF_TYPE[SDK_ERROR.exec(message)?.[1] ?? ""];
  const id = idFor(status, message);
  return id && { line, place, id, status, model: modelIn(message) };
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
  ids: CALL_FAULTS,
  async run(profile, skip) {
    const [log, journal] = await Promise.all([profile.log(), profile.journal()]);
    if (journal instanceof NoSystemd) skip(`the journal was not read: ${journal.message}`);
    const failures = log.flatMap((line, place) => toFailure(line, place) ?? []);
    for (const [at, failure] of failures.entries()) {
      const earlier = failures[at - 1];
      if (earlier?.id === failure.id && failure.line.time - earlier.line.time < MINUTE) failure.model ??= earlier.model;
    }
    const reading = profile.reading();
    const main = "settings" in reading ? reading.settings.config.model.default : undefined;
    // By place and not by time, since lines can share a time.
    const lastOfAny = log.findLastIndex((line) => isSuccess(line, failures));
    // A fallback's success does not show that the main model works again.
    const lastOfMain = log.findLastIndex(
      (line) => (modelIn(line.message) ?? main) === main && isSuccess(line, failures),
    );
    const standing = failures.filter(({ place, model }) => place > (main && model === main ? lastOfMain : lastOfAny));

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

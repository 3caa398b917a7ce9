import {
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
} from "@modelcontextprotocol/client";
import { hasCode, messageOf, rootCause, UserError } from "../../base/errors.ts";
import type { Mask } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { CUT_OFF } from "./http.ts";

// What the library's errors say about a server, and about the fate of a request.

const LIBRARY_PREFIX = /^(Error POSTing to endpoint:|SSE error:( undefined$| Non-200 status code \(\d+\))?)\s*/;
const BAD_KEY = "Check the credentials in its headers. A server that takes only OAuth cannot be used yet.";
const BAD_URL = "Check its url. A server of the older kind needs `transport: sse`.";
const HINTS: Record<number, string> = { 401: BAD_KEY, 403: BAD_KEY, 404: BAD_URL, 405: BAD_URL };

export function statusOf(error: unknown): number | undefined {
  if (error instanceof InsufficientScopeError) return 403;
  return error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;
}

/** The server read the request, and answered with an error. */
export function isAnswer(error: unknown): error is ProtocolError {
  return error instanceof ProtocolError && error.code !== CUT_OFF;
}

export function isTimeout(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
}

/** The request was turned away at the door, so nothing of it was done. */
export function wasTurnedAway(error: unknown): boolean {
  const status = statusOf(error) ?? 0;
  return (status >= 400 && status < 500) || hasCode(rootCause(error), "ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN");
}

/** Whole sentences, with no secret. */
export function describeFault(error: unknown, mask: Mask): string {
  const whole = oneLine(mask(messageOf(error instanceof UserError ? error : rootCause(error))), 500);
  const said = whole.replace(LIBRARY_PREFIX, "");
  const status = statusOf(error);
  if (!status) return sentence(said || "The connection ended");
  const hint = error instanceof SseError && HINTS[status] === BAD_URL ? "Check its url and transport." : HINTS[status];
  const quoted = said && !said.startsWith("<") ? `: ${said}` : "";
  return [sentence(`It answered HTTP ${status}${quoted}`), hint].filter(Boolean).join(" ");
}

export const sentence = (text: string): string => (/[.!?]$/.test(text) ? text : `${text}.`);

import { isDeepStrictEqual } from "node:util";
import {
  isJSONRPCNotification,
  isJSONRPCRequest,
  isJSONRPCResponse,
  type JSONRPCMessage,
} from "@modelcontextprotocol/client";
import { parseJsonObject } from "../../base/json.ts";
import type { Mapping } from "../../base/records.ts";
import { CUT_OFF } from "./http.ts";

const MESSAGE_START = /\{\s*"(jsonrpc|id|result|error|method)"\s*:/;
const REPLY_KEYS = /^(id,result|error,id|error,id,result)$/;
const KEPT_ANSWERS = 20;

/** What one line of a server's standard output holds. */
export interface Line {
  /** Whatever is no message, for the log. */
  stray: string;
  message?: JSONRPCMessage | undefined;
}

/** Tells a stdio server's messages from what else it prints, which may be a copy of what it was sent. */
export class LineReader {
  /** To the server's own requests. Their ids are the server's, and may also be those of calls under way. */
  readonly #answers: JSONRPCMessage[] = [];

  noteSent(message: JSONRPCMessage): void {
    if (!("method" in message) && this.#answers.push(message) > KEPT_ANSWERS) this.#answers.shift();
  }

  read(line: string): Line {
    const whole = parseJsonObject(line);
    if (whole) return toLine(whole, "", line);
    // Whatever a server prints with no line break comes before its next message.
    const start = Math.max(0, line.search(MESSAGE_START));
    const [before, text] = [line.slice(0, start), line.slice(start)];
    const sent = start > 0 ? parseJsonObject(text) : undefined;
    // Python writes these for numbers that JSON lacks.
    if (!sent) return refuse(parseJsonObject(text.replace(/-?Infinity|NaN/g, "null")), line);
    const isEcho = "method" in sent || this.#answers.some((answer) => isDeepStrictEqual(answer, sent));
    return isEcho ? { stray: line } : toLine(sent, before, line);
  }
}

function toLine(sent: Mapping, before: string, line: string): Line {
  const isMessage = isJSONRPCResponse(sent) || isJSONRPCRequest(sent) || isJSONRPCNotification(sent);
  return isMessage ? { stray: before, message: sent } : refuse(sent, line);
}

/** If it was meant as a reply, its call fails now, and does not wait out the timeout. */
function refuse(sent: Mapping | undefined, line: string): Line {
  if (typeof sent?.id !== "number" || sent.method) return { stray: line };
  if (!sent.jsonrpc && !REPLY_KEYS.test(Object.keys(sent).sort().join())) return { stray: line };
  const error = { code: CUT_OFF, message: `Its reply is not valid MCP: ${line}` };
  return { stray: line, message: { jsonrpc: "2.0", id: sent.id, error } };
}

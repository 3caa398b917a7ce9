import { unescape as percentDecode } from "node:querystring";
import { setTimeout as pause } from "node:timers/promises";
import type * as z from "zod";
import { withinLimit } from "../../../base/abort.ts";
import { messageOf, rootCause, UserError } from "../../../base/errors.ts";
import { fetchFor, readBody } from "../../../base/fetch.ts";
import { parseJsonObject } from "../../../base/json.ts";
import { retryAfter } from "../../../base/network.ts";
import { valueAt } from "../../../base/records.ts";
import { oneLine } from "../../../base/text.ts";
import { formatDuration, SECOND } from "../../../base/time.ts";
import { VERSION } from "../../../base/version.ts";
import { describeIssues } from "../../../home/fields.ts";
import type { Settings } from "../../../home/settings.ts";
import { addressOf, variable } from "./setup.ts";
import type { Backend } from "./types.ts";

const MAX_BYTES = 10_000_000;
/** Calls made side by side run into limits of one a second, which pass sooner than another back end answers. */
const SHORT_WAIT = { ms: 2 * SECOND, tries: 3 };
/** Where the vendors put the words of an error. */
const EXPLANATIONS = ["detail.error", "error.message", "error.detail", "error", "detail", "message"];

interface Request {
  /** Makes it a POST. */
  body?: string;
  headers?: Record<string, string>;
}

interface Reply {
  status: number;
  headers: Headers;
  text: string;
}

/** Calls one back end at the address that the user set for it. Every failure is a `UserError`. */
export class Client {
  constructor(
    private readonly backend: Backend,
    readonly settings: Settings,
    readonly signal: AbortSignal,
  ) {}

  /** A POST of `body`, or a GET without one. */
  async json<T>(shape: z.ZodType<T>, path: string, body?: object): Promise<T> {
    const headers = { accept: "application/json", ...(body && { "content-type": "application/json" }) };
    const data = parseJsonObject(await this.text(path, { headers, ...(body && { body: JSON.stringify(body) }) }));
    if (!data) throw new UserError(`Its answer is not JSON. Check ${this.backend.address.variable} and any proxy.`);
    const parsed = shape.safeParse(data);
    if (parsed.success) return parsed.data;
    const why = this.#explain(data) || `It is not as expected: ${oneLine(describeIssues(parsed.error), 200)}`;
    throw new UserError(`Its answer holds no results. ${why}`);
  }

  async text(path: string, request: Request): Promise<string> {
    const limitMs = (this.backend.timeout?.(this.settings) ?? this.settings.config.web.timeout) * SECOND;
    const reply = await withinLimit(limitMs, this.signal, async (signal) => {
      for (let tries = 1; ; tries++) {
        const reply = await this.#send(path, request, signal);
        const wait = waitAskedBy(reply);
        if (wait === undefined || wait > SHORT_WAIT.ms || tries === SHORT_WAIT.tries) return reply;
        await pause(wait, undefined, { signal });
      }
    });
    if (!reply) throw new UserError(`It gave no answer within ${formatDuration(limitMs)}.`);
    if (reply.status === 200) return reply.text;
    const words = [`HTTP ${reply.status}.`, this.#explain(parseJsonObject(reply.text)), this.#hint(reply)];
    throw new UserError(words.filter(Boolean).join(" "));
  }

  async #send(path: string, { body, headers: given }: Request, signal: AbortSignal): Promise<Reply> {
    const { backend, settings } = this;
    const url = new URL(addressOf(backend, settings) + path);
    const headers = new Headers({ "user-agent": `kerux/${VERSION}`, ...given });
    // A client that goes through a proxy refuses a URL with a password.
    const login = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64");
    if (url.username) headers.set("authorization", `Basic ${login}`);
    url.username = url.password = "";
    const key = backend.key && variable(settings, backend.key.variable);
    if (backend.key && key) headers.set(backend.key.header, (backend.key.prefix ?? "") + key);
    try {
      // A redirect could carry the key to another host.
      const options = { method: body ? "POST" : "GET", body: body ?? null, redirect: "manual" } as const;
      const response = await fetchFor(settings.env)(url, { ...options, headers, signal });
      const text = new TextDecoder().decode(await readBody(response, MAX_BYTES));
      return { status: response.status, headers: response.headers, text };
    } catch (cause) {
      if (cause instanceof UserError) throw cause;
      throw new UserError(`${url.host} could not be reached: ${messageOf(rootCause(cause))}`, { cause });
    }
  }

  #explain(data: unknown): string {
    const words = EXPLANATIONS.map((path) => valueAt(data, path.split("."))).find((each) => typeof each === "string");
    return words ? `It says: "${oneLine(this.settings.mask(words), 300)}".` : "";
  }

  #hint(reply: Reply): string {
    const { hints, key, address } = this.backend;
    const { status } = reply;
    const wait = waitAskedBy(reply);
    if (hints?.[status]) return hints[status];
    if (status === 401 || status === 403) return `Check ${key?.variable ?? address.variable}.`;
    if (status === 402) return "The account has no credit left.";
    if (status === 429) return `Its rate limit is reached. Try again ${wait ? `in ${formatDuration(wait)}` : "later"}.`;
    return status === 404 || (status >= 300 && status < 400) ? `Check ${address.variable}.` : "";
  }
}

function waitAskedBy({ status, headers }: Reply): number | undefined {
  if (status !== 429) return undefined;
  // Brave's way: for each of its limits, what is left and the seconds until it is renewed.
  const [left, renewed] = ["remaining", "reset"].map((name) => headers.get(`x-ratelimit-${name}`)?.split(","));
  const waits = renewed?.filter((_, at) => Number(left?.[at]) === 0).map(Number) ?? [];
  const isBraves = (renewed?.length ?? 0) > 1 && waits.length > 0 && waits.every(Number.isFinite);
  return retryAfter(headers) ?? (isBraves ? Math.max(...waits) * SECOND : undefined);
}

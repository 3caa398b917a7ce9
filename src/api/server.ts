import { getRequestListener } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { childAbort } from "../base/abort.ts";
import { Fault } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { HttpListener, whyNotListening } from "../channels/http-listener.ts";
import type { Receiver } from "../channels/inlet.ts";
import { Drafts } from "./drafts.ts";
import { ApiError, toApiError } from "./errors.ts";
import { checkKey, checkOrigin, checkSize } from "./guards.ts";
import { chat } from "./routes/chat.ts";
import { health, info } from "./routes/info.ts";
import { jobs } from "./routes/jobs.ts";
import { probes } from "./routes/probes.ts";
import { responses } from "./routes/responses.ts";
import { runs } from "./routes/runs.ts";
import { sessionChat } from "./routes/session-chat.ts";
import { sessions } from "./routes/sessions.ts";
import { apiSettings } from "./settings.ts";
import type { ApiEnv, ApiProfile, Call } from "./types.ts";

/** @throws Fault when it cannot listen. */
export async function serve(profile: ApiProfile): Promise<Receiver> {
  const { host, port } = apiSettings(profile.settings);
  const app = new Hono<ApiEnv>({ strict: false });
  const listener = new HttpListener(host, port, getRequestListener(app.fetch));
  const drafts = new Drafts(profile.ledger);
  app.use(equip(profile, drafts, listener), checkOrigin);
  app.route("/", health);
  app.route("/", probes);
  app.use(checkKey, checkSize);
  for (const routes of [info, chat, responses, runs, sessions, sessionChat, jobs]) app.route("/", routes);
  app.notFound((c) => answerError(noRoute(c), c));
  app.onError(answerError);

  try {
    await listener.listen(profile.log);
  } catch (cause) {
    drafts.close();
    const advice = "Stop whatever holds it, or change API_SERVER_PORT or API_SERVER_HOST.";
    const message = `The API server cannot listen on ${host}:${port}: ${whyNotListening(cause)}. ${advice}`;
    throw new Fault("operator", message, { finding: "api.not_listening", cause });
  }
  return {
    description: `${listener.url}/v1`,
    ended: new Promise((resolve) => listener.stopping.addEventListener("abort", () => resolve())),
    stop: (graceMs) => listener.close(graceMs).finally(() => drafts.close()),
  };
}

function equip(profile: ApiProfile, drafts: Drafts, listener: HttpListener): MiddlewareHandler<ApiEnv> {
  return async (c, next) => {
    const over = childAbort(listener.stopping);
    c.env.outgoing.once("close", () => over.abort());
    c.set("profile", profile);
    c.set("drafts", drafts);
    c.set("signal", over.signal);
    c.header("x-content-type-options", "nosniff");
    profile.refresh();
    await next();
    if (listener.closing) c.header("connection", "close");
  };
}

function noRoute({ req }: Call): ApiError {
  const message = `No such route: ${req.method} ${oneLine(req.path, 200)}. GET /v1/capabilities lists them.`;
  return new ApiError(404, "unknown_route", message);
}

function answerError(thrown: unknown, c: Call): Response {
  const { log } = c.var.profile;
  const { status, message, body } = toApiError(thrown, log);
  // The official client repeats a request after any 409 or 5xx unless told not to, and with it the turn's tools.
  const isSafe = !c.var.isStored || !!c.req.header("idempotency-key");
  const mayRetry = (status === 429 || status === 503) && isSafe;
  c.header("x-should-retry", String(mayRetry));
  if (mayRetry) c.header("retry-after", status === 429 ? "1" : "5");
  if (status === 502) {
    c.header("x-hermes-completed", "false");
    c.header("x-hermes-partial", "false");
  }
  if (!c.var.isStored && status !== 404 && status !== 500) {
    const fields = { path: oneLine(c.req.path, 100), status, from: c.env.incoming.socket.remoteAddress };
    log.warn(`API request refused. ${oneLine(message)}`, fields);
  }
  return c.json(body, status);
}

import { getRequestListener } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { childAbort } from "../base/abort.ts";
import { hasCode, isSystemError, messageOf, StorageError, UserError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { HttpListener, whyNotListening } from "../channels/http-listener.ts";
import { describeHolder } from "../doctor/checks/ports.ts";
import { existingHome } from "../home/paths.ts";
import { board } from "./api/board.ts";
import { doctor } from "./api/doctor.ts";
import { inbox } from "./api/inbox.ts";
import { logs } from "./api/logs.ts";
import { overview } from "./api/overview.ts";
import { routes } from "./api/routes.ts";
import { schedules } from "./api/schedules.ts";
import { series } from "./api/series.ts";
import type { Failure } from "./api/session.types.ts";
import { chat, sessions } from "./api/sessions.ts";
import { settings } from "./api/settings.ts";
import { skills } from "./api/skills.ts";
import { assets } from "./assets.ts";
import { Auth } from "./auth.ts";
import { type Call, type DashboardEnv, HttpError } from "./context.ts";
import { events } from "./events.ts";
import { checkHost, checkOrigin, checkSize, maskJson, secureHeaders } from "./guards.ts";
import type { Links } from "./links.ts";
import { publicStatus } from "./public-status.ts";
import type { Site } from "./site.ts";

const MAX_SIGN_IN_BYTES = 4000;
const MAX_BODY_BYTES = 1_000_000;

/** @throws UserError when it cannot listen. */
export async function serve(site: Site, links: Links, host: string, port: number): Promise<HttpListener> {
  const app = new Hono<DashboardEnv>();
  const listener = new HttpListener(host, port, getRequestListener(app.fetch));
  const auth = new Auth(site, links);
  app.use(receive(site, listener), secureHeaders, checkHost(host));
  app.get("/api/status", publicStatus(site));
  app.use("/api/*", checkOrigin);
  app.use("/api/auth/*", checkSize(MAX_SIGN_IN_BYTES));
  app.route("/api/auth", auth.routes());
  app.use("/api/*", auth.guard, checkSize(MAX_BODY_BYTES), maskJson, equip);
  for (const part of [overview, series, inbox, events()]) app.route("/api", part);
  const pages = { doctor, sessions, chat, routes, skills, schedules, board, logs, settings };
  for (const [name, page] of Object.entries(pages)) app.route(`/api/${name}`, page);
  app.all("/api/*", noRoute);
  app.get("*", assets());
  app.notFound(noRoute);
  app.onError(answerError);

  try {
    await listener.listen(site.log);
  } catch (cause) {
    const why =
      (hasCode(cause, "EADDRINUSE") && describeHolder(port)?.replace("Port", "port")) || whyNotListening(cause);
    const advice = "Choose another with --port and --host, or with dashboard.port and dashboard.host.";
    throw new UserError(`The dashboard cannot listen on ${host}:${port}: ${why}. ${advice}`, { cause });
  }
  return listener;
}

function receive(site: Site, listener: HttpListener): MiddlewareHandler<DashboardEnv> {
  return (c, next) => {
    const over = childAbort(listener.stopping);
    c.env.outgoing.once("close", () => over.abort());
    c.set("site", site);
    c.set("signal", over.signal);
    return next();
  };
}

const equip: MiddlewareHandler<DashboardEnv> = async (c, next) => {
  const { home, ledger } = c.var.site;
  c.set("home", existingHome(home.root, c.req.query("profile") || home.profile));
  await ledger.during(next);
  // The store tells only of other processes' commits.
  if (c.req.method !== "GET") ledger.emit("change");
};

function noRoute(c: Call): Response {
  return answerError(new HttpError(404, `No such route: ${c.req.method} ${oneLine(c.req.path, 200)}.`), c);
}

function answerError(error: Error, c: Call): Response {
  const answer = (status: HttpError["status"], message: string): Response =>
    c.json<Failure>({ error: { message } }, status);
  if (error instanceof HttpError) return answer(error.status, error.message);
  // Before the sign-in nothing has a mask, and a message may name paths.
  const isSignedIn = c.var.mask !== undefined;
  if (isSignedIn && error instanceof UserError) return answer(error instanceof StorageError ? 503 : 400, error.message);
  if (!c.var.signal.aborted)
    c.var.site.log.error(`The dashboard could not answer ${c.req.method} ${oneLine(c.req.path, 200)}`, error);
  const cause = isSignedIn ? `: ${messageOf(error)}` : "";
  return answer(
    500,
    `The dashboard failed${cause}.${isSystemError(error) && cause ? "" : " `kerux logs` has the stack."}`,
  );
}

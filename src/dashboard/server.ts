import { randomBytes } from "node:crypto";
import { getRequestListener } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import * as z from "zod";
import { StorageError, UserError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { HttpListener } from "../channels/http-listener.ts";
import { existingHome, listProfiles } from "../home/paths.ts";
import { pages } from "./api/pages.ts";
import type { Me } from "./api/session.types.ts";
import { assets } from "./assets.ts";
import { type Call, type DashboardEnv, HttpError, readBody } from "./context.ts";
import type { Site } from "./site.ts";

const CSP =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

export async function serve(site: Site, host: string, port: number): Promise<{ listener: HttpListener; link: string }> {
  const app = new Hono<DashboardEnv>();
  const listener = new HttpListener(host, port, getRequestListener(app.fetch));
  const token = randomBytes(24).toString("base64url");
  app.use(async (c, next) => {
    c.set("site", site);
    c.header("content-security-policy", CSP);
    await next();
  });
  app.post("/api/auth/link", async (c) => {
    const given = await readBody(c, z.object({ token: z.string() }));
    if (given.token !== token) throw new HttpError(401, "This link is not valid.");
    setCookie(c, "kerux_session", token, { httpOnly: true, sameSite: "Strict" });
    return c.json({});
  });
  app.post("/api/auth/logout", (c) => {
    deleteCookie(c, "kerux_session");
    return c.json({});
  });
  app.get("/api/auth/me", (c) => {
    const session = {
      user: null,
      version: VERSION,
      profile: site.home.profile,
      profiles: listProfiles(site.home.root),
    };
    return c.json<Me>({ password: false, session: getCookie(c, "kerux_session") === token ? session : null });
  });
  app.use("/api/*", (c, next) => {
    if (getCookie(c, "kerux_session") !== token) throw new HttpError(401, "Sign in first.");
    return next();
  });
  app.use("/api/*", equip(site, listener));
  app.route("/api", pages);
  app.all("/api/*", ({ req }) => {
    throw new HttpError(404, `No such route: ${req.method} ${oneLine(req.path, 200)}.`);
  });
  app.get("*", assets());
  app.onError(answerError);
  await listener.listen(site.log);
  return { listener, link: `${listener.url}/#token=${token}` };
}

function equip(site: Site, listener: HttpListener): MiddlewareHandler<DashboardEnv> {
  return (c, next) => {
    const over = new AbortController();
    listener.stopping.addEventListener("abort", () => over.abort(), { signal: over.signal });
    c.env.outgoing.once("close", () => over.abort());
    c.set("signal", over.signal);
    c.set("home", existingHome(site.home.root, c.req.query("profile") || site.home.profile));
    c.set("mask", site.mask());
    return next();
  };
}

function answerError(error: Error, c: Call): Response {
  const isExpected = error instanceof HttpError || error instanceof UserError;
  if (!isExpected) c.var.site.log.error(`The dashboard could not answer ${c.req.method} ${c.req.path}`, error);
  const usual = error instanceof StorageError ? 503 : isExpected ? 400 : 500;
  return c.json({ error: { message: error.message } }, error instanceof HttpError ? error.status : usual);
}

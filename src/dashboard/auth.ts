import { Hono, type MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import * as z from "zod";
import { isSameSecret } from "../base/same-secret.ts";
import { DAY, formatDuration, SECOND } from "../base/time.ts";
import { VERSION } from "../base/version.ts";
import { dashboardFile } from "../home/dashboard-run.ts";
import { listProfiles } from "../home/paths.ts";
import type { Me } from "./api/session.types.ts";
import { Attempts } from "./attempts.ts";
import { type Call, type DashboardEnv, HttpError, readBody } from "./context.ts";
import type { Links } from "./links.ts";
import { isLogin } from "./passwords.ts";
import { SignIns } from "./sign-ins.ts";
import type { Site } from "./site.ts";

const NEW_LINK = "Get a new link: kerux dashboard --link";
/** How soon a stream ends after its sign-in has. */
const RECHECK = 2 * SECOND;

const addressOf = (c: Call): string => c.env.incoming.socket.remoteAddress ?? "";

/** Browsers share cookies between ports, and two dashboards must not sign each other's user out. */
const cookieName = (c: Call): string => `kerux_${new URL(c.req.url).port}`;

/** The three ways in: a link and a password, which each give a cookie, and a fixed token. */
export class Auth {
  readonly #signIns: SignIns;
  readonly #attempts = { link: new Attempts(), password: new Attempts(), token: new Attempts() };

  constructor(
    private readonly site: Site,
    private readonly links: Links,
  ) {
    this.#signIns = new SignIns(dashboardFile(site.home, "sign-ins.json"), site.log);
  }

  routes(): Hono<DashboardEnv> {
    return new Hono<DashboardEnv>()
      .get("/me", (c) => {
        const { profile, root } = this.site.home;
        const found = this.#identify(c);
        const session = found ? { user: found.user, version: VERSION, profile, profiles: listProfiles(root) } : null;
        return c.json<Me>({ password: !!this.site.access().login, session });
      })
      .post("/link", async (c) => {
        const { token } = await readBody(c, z.object({ token: z.string() }));
        // No link can be guessed, so a good one is let in however many bad ones came before.
        if (this.links.redeem(token)) return this.#admit(c, null);
        this.#count(c, "link");
        throw this.#refuse(c, "link", `This link has expired, or is not this dashboard's. ${NEW_LINK}`);
      })
      .post("/password", async (c) => {
        const { username, password } = await readBody(c, z.object({ username: z.string(), password: z.string() }));
        const { login } = this.site.access();
        if (!login) throw new HttpError(401, `No password is in use. ${NEW_LINK}`);
        this.#count(c, "password");
        if (!(await isLogin(login, username, password))) throw this.#refuse(c, "password", "Wrong name or password.");
        this.#attempts.password.succeed(addressOf(c));
        return this.#admit(c, username);
      })
      .post("/logout", (c) => {
        this.#signIns.end(deleteCookie(c, cookieName(c)) ?? "", this.site.access());
        return c.json({});
      });
  }

  /** Lets only the signed-in pass, and fires their `signal` when they no longer are. */
  readonly guard: MiddlewareHandler<DashboardEnv> = (c, next) => {
    if (!this.#identify(c)) throw new HttpError(401, "You are not signed in.");
    const ended = new AbortController();
    const isStillIn = (): boolean => !!this.#byCookie(c) || this.#isToken(c);
    const timer = setInterval(() => isStillIn() || ended.abort(), RECHECK);
    c.var.signal.addEventListener("abort", () => ended.abort());
    ended.signal.addEventListener("abort", () => clearInterval(timer));
    if (c.var.signal.aborted) ended.abort();
    c.set("signal", ended.signal);
    return next();
  };

  #identify(c: Call): { user: string | null } | undefined {
    const found = this.#byCookie(c);
    // With no token set, a bearer token is a proxy's own.
    if (found || !tokenIn(c) || !this.site.access().token) return found;
    this.#count(c, "token");
    if (!this.#isToken(c)) throw this.#refuse(c, "token", "The token is not dashboard.session_token.");
    this.#attempts.token.succeed(addressOf(c));
    return { user: null };
  }

  #byCookie(c: Call): { user: string | null } | undefined {
    return this.#signIns.find(getCookie(c, cookieName(c)) ?? "", this.site.access());
  }

  #isToken(c: Call): boolean {
    const { token } = this.site.access();
    return !!token && isSameSecret(token, tokenIn(c) ?? "");
  }

  #count(c: Call, way: "link" | "password" | "token"): void {
    const seconds = Math.ceil(this.#attempts[way].begin(addressOf(c)) / SECOND);
    if (seconds === 0) return;
    c.header("retry-after", String(seconds));
    throw new HttpError(429, `Too many attempts. Wait ${formatDuration(seconds * SECOND)}. Or: ${NEW_LINK}`);
  }

  /** What was typed is not logged: it is often the right password in the wrong field. */
  #refuse(c: Call, way: string, message: string): HttpError {
    this.site.log.warn(`The dashboard refused a ${way}`, { from: addressOf(c) });
    return new HttpError(401, message);
  }

  #admit(c: Call, user: string | null): Response {
    const access = this.site.access();
    this.#signIns.end(getCookie(c, cookieName(c)) ?? "", access);
    setCookie(c, cookieName(c), this.#signIns.begin(user, access), {
      ...{ httpOnly: true, sameSite: "Strict", maxAge: (30 * DAY) / SECOND },
      secure: c.req.header("origin")?.startsWith("https:") ?? false,
    });
    this.site.log.info(`Signed in to the dashboard ${user ? `as ${user}` : "by a link"}`, { from: addressOf(c) });
    return c.json({});
  }
}

/** Hermes's two headers. A proxy's own `Authorization: Basic` is neither. */
function tokenIn({ req }: Call): string | undefined {
  return req.header("x-hermes-session-token") ?? /^Bearer +(.+)$/i.exec(req.header("authorization") ?? "")?.[1];
}

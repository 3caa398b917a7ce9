import type { HttpBindings } from "@hono/node-server";
import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type * as z from "zod";
import { parseJsonObject } from "../base/json.ts";
import type { Mask } from "../base/secrets.ts";
import { describeIssues } from "../home/fields.ts";
import { type Home, listProfiles } from "../home/paths.ts";
import type { Store } from "../store/store.ts";
import type { Site } from "./site.ts";

/** What a signed-in request to the API has at hand. */
export interface DashboardEnv {
  Bindings: HttpBindings;
  Variables: {
    site: Site;
    /** Of the profile in `?profile=`, else of the one that the dashboard was started for. */
    home: Home;
    /** Hides the secrets of every profile. JSON answers pass through it anyway, but text must do so before it is cut. */
    mask: Mask;
    /** Fires when the client has gone, its sign-in has ended or the dashboard stops. */
    signal: AbortSignal;
  };
}

export type Call = Context<DashboardEnv>;

/** Answered as `{error: {message}}`. So is a `UserError`, with 400, and a `StorageError`, with 503. */
export class HttpError extends Error {
  constructor(
    readonly status: ContentfulStatusCode,
    message: string,
  ) {
    super(message);
  }
}

export function readQuery<T>(c: Context, schema: z.ZodType<T>): T {
  const given = Object.entries(c.req.query()).filter(([, value]) => value !== "");
  return checked(Object.fromEntries(given), schema);
}

export async function readBody<T>(c: Context, schema: z.ZodType<T>): Promise<T> {
  const body = parseJsonObject((await c.req.text()) || "{}");
  if (!body) throw new HttpError(400, "The request's body must be a JSON object.");
  return checked(body, schema);
}

function checked<T>(value: unknown, schema: z.ZodType<T>): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new HttpError(400, describeIssues(parsed.error));
  return parsed.data;
}

/** For a route that names something in the ledger. */
export async function requireStore(c: Call): Promise<Store> {
  const store = await c.var.site.store();
  if (!store) throw new HttpError(404, "No gateway has run on this home yet. Start one: kerux gateway run");
  return store;
}

/** For a page that covers every profile, unless `?profile=` names one. */
export function profilesOf(c: Call): string[] {
  return c.req.query("profile") ? [c.var.home.profile] : listProfiles(c.var.home.root);
}

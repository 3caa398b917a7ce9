import { readdirSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import type { Context, Handler } from "hono";
import { getMimeType } from "hono/utils/mime";
import { lazy } from "../base/records.ts";
import { HttpError } from "./context.ts";

const FOLDER = new URL("./ui/", import.meta.url);

/** Serves the built pages. They are read once, so that a new build cannot mix its files with this one's. */
export function assets(): Handler {
  const files = new Map(
    readdirSync(FOLDER).map((name) => {
      const plain = readFileSync(new URL(name, FOLDER));
      return [name, { plain, zipped: lazy(() => gzipSync(plain)) }];
    }),
  );
  const send = (c: Context, name: string, caching: string): Response => {
    const file = files.get(name);
    if (!file) throw new HttpError(404, "There is no such file. Reload the page.");
    const zips = /\bgzip\b/.test(c.req.header("accept-encoding") ?? "");
    return c.body(zips ? file.zipped() : file.plain, 200, {
      "content-type": getMimeType(name) ?? "application/octet-stream",
      "cache-control": caching,
      vary: "Accept-Encoding",
      ...(zips && { "content-encoding": "gzip" }),
    });
  };
  return (c) => {
    const name = /^\/assets\/(.*)/.exec(c.req.path)?.[1];
    return name === undefined ? send(c, "index.html", "no-store") : send(c, name, "max-age=31536000, immutable");
  };
}

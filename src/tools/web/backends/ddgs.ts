import { UserError } from "../../../base/errors.ts";
import { parseApart } from "../read/apart.ts";
import type { Backend } from "./types.ts";

const BLOCKED = "DuckDuckGo is blocking this machine for now. Try again later, or set up a back end with a key.";
const BANG = "DuckDuckGo redirects a query with a word that starts with ! or \\. Put that word in quotes.";

const HEADERS = {
  accept: "text/html",
  "content-type": "application/x-www-form-urlencoded",
  // The page is meant for browsers, and the Python package of this name asks as one too.
  "user-agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
};

/** DuckDuckGo has no search API, so this submits the form of its page for browsers without JavaScript. */
export const ddgs: Backend = {
  name: "ddgs",
  needs: [],
  address: { variable: "DDGS_BASE_URL", usual: "https://html.duckduckgo.com" },
  mostHits: 10,
  hints: { 202: BLOCKED, 302: BANG, 303: BANG, 403: BLOCKED, 418: BLOCKED },
  async search(query, _limit, client) {
    const body = String(new URLSearchParams({ q: query, b: "" }));
    const html = await client.text("/html/", { body, headers: HEADERS });
    const { hits, says } = await parseApart("duckduckgo", html, client.settings, client.signal);
    if (hits.length > 0 || says === "nothing found") return hits;
    if (says === "blocked") throw new UserError(BLOCKED);
    throw new UserError("Its page holds neither results nor a note that there are none. It may be a block page.");
  },
};

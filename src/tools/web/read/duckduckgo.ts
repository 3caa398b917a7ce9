import { parseHTML } from "linkedom";
import type { Hit } from "../types.ts";
import type { ResultsPage } from "./protocol.ts";

/** Reads a page of html.duckduckgo.com. */
export function readResults(html: string): ResultsPage {
  const { document } = parseHTML(html);
  const hits = [...document.querySelectorAll(".result:not(.result--ad, .result--no-result)")].flatMap(
    (result): Hit[] => {
      const link = result.querySelector("a.result__a");
      const url = targetOf(link?.getAttribute("href") ?? "");
      const description = result.querySelector(".result__snippet")?.textContent;
      return url ? [{ url, title: link?.textContent, description }] : [];
    },
  );
  if (document.querySelector("#challenge-form, [class*=anomaly-modal]")) return { hits, says: "blocked" };
  return { hits, says: document.querySelector(".no-results, .result--no-result") ? "nothing found" : undefined };
}

/** A link may go through DuckDuckGo's own redirect. Advertisements go through `y.js`. */
function targetOf(href: string): string | undefined {
  const link = URL.parse(href, "https://duckduckgo.com");
  const isOwn = link?.hostname === "duckduckgo.com";
  const target = isOwn && link.pathname === "/l/" ? link.searchParams.get("uddg") : href;
  return target && /^https?:\/\/(?!duckduckgo\.com\/y\.js)/.test(target) ? target : undefined;
}

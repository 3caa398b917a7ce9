import type { BrowserContext, CDPSession, Page } from "playwright-core";
import { isHttpUrl } from "../../../base/network.ts";
import { pageHasMovedOn } from "./explain.ts";

// The guard for a browser that cannot be put behind the proxy. It judges names as this machine resolves them.

export type Allows = (url: string) => Promise<boolean>;

/** A tab's own requests, with every step of a redirect, which Playwright's routes do not show. */
export async function interceptTab(cdp: CDPSession, allows: Allows): Promise<void> {
  cdp.on("Fetch.requestPaused", async ({ requestId, request: { url } }) => {
    const answer = (await mayLoad(url, allows))
      ? cdp.send("Fetch.continueRequest", { requestId })
      : cdp.send("Fetch.failRequest", { requestId, errorReason: "BlockedByClient" });
    await answer.catch(pageHasMovedOn);
  });
  await cdp.send("Fetch.enable");
}

/** Requests of other sites' frames, and in a whole context the first one of a new tab. */
export async function interceptRequests(scope: BrowserContext | Page, allows: Allows): Promise<void> {
  await scope.route("**/*", async (route) => {
    const answer = (await mayLoad(route.request().url(), allows)) ? route.continue() : route.abort("blockedbyclient");
    await answer.catch(pageHasMovedOn);
  });
}

export async function interceptSockets(scope: BrowserContext | Page, allows: Allows): Promise<void> {
  await scope.routeWebSocket(/./, async (socket) => {
    if (await allows(socket.url().replace(/^ws/, "http"))) socket.connectToServer();
    else await socket.close({ code: 1008 }).catch(pageHasMovedOn);
  });
}

/** Other schemes do not reach the network. */
async function mayLoad(url: string, allows: Allows): Promise<boolean> {
  return isHttpUrl(url) ? allows(url) : !url.startsWith("file:");
}

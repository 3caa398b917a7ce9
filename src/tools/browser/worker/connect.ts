import { type Browser, type BrowserContext, type BrowserContextOptions, chromium } from "playwright-core";
import { messageOf, UserError } from "../../../base/errors.ts";
import { isLoopback } from "../../../base/network.ts";
import { MASK } from "../../../base/secrets.ts";
import { oneLine } from "../../../base/text.ts";
import { type Opening, START_LIMIT } from "../protocol.ts";
import type { Vet } from "../types.ts";
import { explain, pageHasMovedOn } from "./explain.ts";
import { PROBE_URL, type Report, startProxy } from "./proxy.ts";

const FLAGS = [
  ...["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"],
  // Nothing may leave but through a conversation's proxy: no UDP, and no look-up of Chromium's own.
  ...["--disable-quic", "--webrtc-ip-handling-policy=disable_non_proxied_udp"],
  ...["--force-webrtc-ip-handling-policy", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
];
const OWN_CONTEXT: BrowserContextOptions = { acceptDownloads: false, viewport: { width: 1280, height: 800 } };

export interface Connection {
  browser: Browser;
  context: BrowserContext;
  /** Whether the guarding proxy carries all of its traffic. */
  isProxied: boolean;
  close(): Promise<void>;
}

export async function connect({ place, env }: Opening, vet: Vet, report: Report): Promise<Connection> {
  const browser = await (place.kind === "local" ? launch(place.program) : attach(place.url));
  // For a browser that was attached to, this only disconnects.
  const leave = async (): Promise<void> => (place.kind === "local" ? undefined : browser.close());
  try {
    // A cloud's disguise and proxies are in the context that it comes with.
    const [given] = place.kind === "cloud" || (place.kind === "cdp" && place.shared) ? browser.contexts() : [];
    if (given) return { browser, context: given, isProxied: false, close: leave };

    const isHere = place.kind === "local" || isLoopback(new URL(place.url).hostname);
    const proxy = isHere ? await startProxy(vet, env, report) : undefined;
    const proxied = proxy && (await behind(proxy.server, browser, place.kind === "local"));
    const context = proxied ?? (await browser.newContext({ ...OWN_CONTEXT, serviceWorkers: "block" }));
    const close = async (): Promise<void> => {
      proxy?.close();
      await context.close().catch(pageHasMovedOn);
      await leave();
    };
    return { browser, context, isProxied: !!proxied, close };
  } catch (error) {
    await leave();
    throw error;
  }
}

/** Undefined when the browser cannot reach the proxy: an address on loopback may lead into a container or a tunnel. */
async function behind(server: string, browser: Browser, isSure: boolean): Promise<BrowserContext | undefined> {
  const context = await browser.newContext({ ...OWN_CONTEXT, proxy: { server, bypass: "<-loopback>" } });
  if (isSure) return context;
  const page = await context.newPage();
  const [probe] = await Promise.allSettled([page.goto(PROBE_URL)]);
  const isReached = probe.status === "fulfilled" && probe.value?.ok();
  await (isReached ? page : context).close();
  return isReached ? context : undefined;
}

async function attach(url: string): Promise<Browser> {
  try {
    const browser = await chromium.connectOverCDP(url, { noDefaults: true, timeout: START_LIMIT });
    // Playwright dismisses every dialog that nobody listens for, also in the user's own tabs.
    for (const context of browser.contexts()) context.on("dialog", () => undefined);
    return browser;
  } catch (error) {
    // No cause is kept, since any part of the address but its host may be a token.
    const why = explain(error).replace(/\b(wss?|https?):\/\/\S+/g, MASK);
    throw new UserError(`No browser could be reached over CDP at ${new URL(url).host}: ${why}`);
  }
}

const launched = new Map<string, Promise<Browser>>();

/** Conversations share one Chromium. It ends by itself when this process does, because its pipe closes. */
function launch(program: string): Promise<Browser> {
  const browser = launched.get(program) ?? start(program);
  launched.set(program, browser);
  return browser;
}

async function start(program: string): Promise<Browser> {
  try {
    const browser = await chromium.launch({
      executablePath: program,
      args: FLAGS,
      // Chromium refuses to start its sandbox as root.
      chromiumSandbox: process.getuid?.() !== 0,
      handleSIGTERM: false,
      timeout: START_LIMIT,
    });
    return browser.on("disconnected", () => launched.delete(program));
  } catch (cause) {
    launched.delete(program);
    const log = messageOf(cause);
    const why = /sandboxing failed|No usable sandbox/i.test(log)
      ? "its sandbox cannot work here. Allow user namespaces or install chromium-sandbox, or use browser.cdp_url."
      : oneLine(log.match(/(?<=\[err\] ).*/g)?.at(-1) ?? explain(cause), 400);
    throw new UserError(`${program} did not start: ${why}`, { cause });
  }
}

export async function closeLocalBrowsers(): Promise<void> {
  await Promise.allSettled(Array.from(launched.values(), async (browser) => (await browser).close()));
}

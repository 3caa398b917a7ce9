import { messageOf } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import type { ToolContext } from "../types.ts";
import { rentBrowser } from "./clouds.ts";
import type { Mode } from "./mode.ts";
import { type Opening, type Place, START_LIMIT } from "./protocol.ts";
import { release } from "./service.ts";
import type { Driver, Vet } from "./types.ts";
import { WorkerProcess } from "./worker-process.ts";

const workers = new Map<string, WorkerProcess>();

/** A browser that Playwright drives, from the one worker process that a profile's conversations share. */
export async function openChromium(mode: Mode, context: ToolContext, vet: Vet): Promise<Driver> {
  const { settings, log } = context;
  const known = workers.get(settings.home.dir);
  const worker = known?.isAlive ? known : new WorkerProcess(settings.env);
  workers.set(settings.home.dir, worker);
  const session = worker.admit(vet);
  let place: Place | undefined;

  async function close(): Promise<void> {
    await worker.dismiss(session);
    if (place?.kind !== "cloud") return;
    await release(place.end, settings.env).catch((error) =>
      log.warn(`A paid browser session may still be running, until it times out. ${messageOf(error)}`),
    );
  }

  try {
    place = await placeOf(mode, context);
    await worker.ask({ type: "open", session, opening: openingOf(place, settings) }, START_LIMIT);
  } catch (error) {
    await close();
    throw error;
  }
  return {
    act: async (action, limitMs) =>
      (await worker.ask({ type: "act", session, action, limitMs }, limitMs)) ?? { notes: [] },
    close,
  };
}

async function placeOf(mode: Mode, { settings: { env, config }, log }: ToolContext): Promise<Place> {
  if (mode.kind === "local") return mode;
  if (mode.kind === "cloud") return { kind: "cloud", ...(await rentBrowser(mode.name, env, log)) };
  return { kind: "cdp", url: mode.url, shared: config.browser.share_logins };
}

function openingOf(place: Place, { env, config: { browser, security } }: Settings): Opening {
  return {
    place,
    env: Object.fromEntries(Object.entries(env).filter(([name]) => /^(https?|all|no)_proxy$/i.test(name))),
    allowsPrivate: browser.allow_private_urls || security.allow_private_urls,
    dialogs: { policy: browser.dialog_policy, limitMs: browser.dialog_timeout_s * SECOND },
  };
}

import type { CDPSession, Frame } from "playwright-core";
import { UserError } from "../../../base/errors.ts";
import type { CdpAction } from "../types.ts";
import type { Tab, Tabs } from "./tabs.ts";

interface Target {
  tab: Tab;
  cdp: CDPSession;
  info: { targetId: string; type: string; title: string; url: string };
}

const frameSessions = new WeakMap<Frame, CDPSession>();

/** Sends a command that the rules allow. Those of `Target` are answered here, from the conversation's own tabs. */
export async function sendCdp({ method, params, target, frame }: CdpAction, tabs: Tabs): Promise<unknown> {
  if (method === "Target.getTargets") return { targetInfos: (await targetsOf(tabs)).map(({ info }) => info) };
  const wanted = (method.startsWith("Target.") && params.targetId) || frame || target;
  const { tab, cdp } = wanted ? await find(String(wanted), tabs) : { tab: tabs.current, cdp: await tabs.current.cdp };
  if (method === "Target.activateTarget") tabs.show(tab);
  else if (method === "Target.closeTarget") tabs.discard(tab, "The tab was closed.");
  else return cdp.send(method as Parameters<CDPSession["send"]>[0], params);
  return {};
}

async function find(id: string, tabs: Tabs): Promise<Target> {
  const found = (await targetsOf(tabs)).find(({ info }) => info.targetId === id);
  if (!found) throw new UserError(`${id} is no tab or frame of this conversation. Target.getTargets lists them.`);
  return found;
}

async function targetsOf(tabs: Tabs): Promise<Target[]> {
  const targets: Target[] = [];
  for (const tab of tabs.all) {
    for (const frame of tab.page.frames()) {
      const cdp = await (frame.parentFrame() ? sessionOf(frame) : tab.cdp);
      if (!cdp) continue;
      const { targetId, type, title, url } = (await cdp.send("Target.getTargetInfo")).targetInfo;
      targets.push({ tab, cdp, info: { targetId, type, title, url } });
    }
  }
  return targets;
}

/** Undefined for a frame that runs in its parent's process, and so is no target. */
async function sessionOf(frame: Frame): Promise<CDPSession | undefined> {
  if (frameSessions.has(frame)) return frameSessions.get(frame);
  const [opened] = await Promise.allSettled([frame.page().context().newCDPSession(frame)]);
  if (opened.status === "rejected") return undefined;
  frameSessions.set(
    frame,
    opened.value.on("close", () => frameSessions.delete(frame)),
  );
  return opened.value;
}

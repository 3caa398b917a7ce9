import { createHash, randomBytes } from "node:crypto";
import { join } from "node:path";
import { messageOf, UserError } from "../../base/errors.ts";
import { isLoopback } from "../../base/network.ts";
import { asMapping, type Mapping } from "../../base/records.ts";
import { SECOND } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import type { ToolContext } from "../types.ts";
import { listImages, type PageImage } from "./images.ts";
import { ask, Refusal, release, type ServiceRequest, send } from "./service.ts";
import {
  type Action,
  type Driver,
  NO_SCRIPTS,
  type Outcome,
  PageGone,
  staleRef,
  type Vet,
  type Yield,
} from "./types.ts";

const MOST_IMAGES = 20;
const MOST_PIECES = 25;

/** A tab on a Camofox server, which is a Firefox behind a REST API. */
export async function openCamofox(base: string, { settings, origin }: ToolContext, vet: Vet): Promise<Driver> {
  const camofox = new Camofox(base, settings, vet);
  await camofox.open(origin.conversation);
  return camofox;
}

class Camofox implements Driver {
  readonly #rules: Settings["config"]["browser"]["camofox"];
  /** Undefined where cookies are not meant to last. */
  readonly #lastingUser: string | undefined;
  readonly #userId: string;
  #tab = "";
  #isAdopted = false;
  #url = "";
  #limitMs: number;

  constructor(
    private readonly base: string,
    private readonly settings: Settings,
    private readonly vet: Vet,
  ) {
    const { camofox, command_timeout } = settings.config.browser;
    this.#rules = camofox;
    this.#lastingUser = camofox.user_id || (camofox.managed_persistence ? hermesUser(settings.home.dir) : undefined);
    this.#userId = this.#lastingUser ?? `kerux_${randomBytes(5).toString("hex")}`;
    this.#limitMs = command_timeout * SECOND;
  }

  async open(conversation: string): Promise<void> {
    const digest = createHash("sha256").update(conversation).digest("hex");
    const sessionKey = this.#rules.session_key || `task_${digest.slice(0, 16)}`;
    const { tabs } = this.#rules.adopt_existing_tab ? await this.#ask("GET", "/tabs") : { tabs: [] };
    const open = Array.isArray(tabs) ? tabs.map(asMapping) : [];
    const adopted = open.findLast(({ listItemId }) => listItemId === sessionKey) ?? open.at(-1);
    const { tabId } = adopted ?? (await this.#ask("POST", "/tabs", { sessionKey }));
    if (typeof tabId !== "string") throw new UserError("Camofox answered without a tab. Check CAMOFOX_URL.");
    this.#tab = `/tabs/${encodeURIComponent(tabId)}`;
    this.#isAdopted = !!adopted;
  }

  async act(action: Action, limitMs: number): Promise<Outcome> {
    this.#limitMs = limitMs;
    try {
      if (action.verb !== "navigate" && action.verb !== "back") await this.#checkPlace();
      const yielded = await this.#do(action);
      const url = await this.#checkPlace();
      const showsTree = action.verb === "snapshot" || action.verb === "navigate" || url !== this.#url;
      this.#url = url;
      return { ...yielded, ...(showsTree && { tree: await this.#tree() }), url, notes: [] };
    } catch (error) {
      if (error instanceof Refusal && [404, 410].includes(error.status) && /\btab\b/i.test(error.message))
        throw new PageGone("Camofox has closed its tab", { cause: error });
      if ("ref" in action && messageOf(error).includes("stale_refs")) return { error: staleRef(action.ref), notes: [] };
      if (error instanceof UserError) return { error: error.message, notes: [] };
      throw error;
    }
  }

  async close(): Promise<void> {
    if (this.#isAdopted) return;
    const path = this.#lastingUser ? this.#tab : `/sessions/${this.#userId}`;
    await release(this.#request("DELETE", path), this.settings.env);
  }

  /** Camofox shows no requests, so all that can be judged is where the tab is. */
  async #checkPlace(): Promise<string> {
    const url = String((await this.#ask("GET", `${this.#tab}/stats`)).url);
    const verdict = url === "about:blank" ? undefined : await this.vet(this.#fromAlias(url));
    if (verdict && "problem" in verdict) throw new UserError(`Nothing of this page is shown. ${verdict.problem}`);
    return url;
  }

  async #do(action: Action): Promise<Yield> {
    const post = (verb: string, body: Mapping): Promise<Mapping> => this.#ask("POST", `${this.#tab}/${verb}`, body);
    switch (action.verb) {
      case "navigate":
        if ((await post("navigate", { url: this.#toAlias(action.url) })).ok === false)
          throw new UserError("Camofox reports that the site has blocked it.");
        return {};
      case "click":
      case "type":
      case "scroll":
      case "press":
      case "back": {
        const { verb, ...body } = action;
        await post(verb, body);
        return {};
      }
      case "snapshot":
        return {};
      case "images": {
        const { images } = await this.#ask("GET", `${this.#tab}/images`, { limit: MOST_IMAGES });
        const found = Array.isArray(images) ? (images as PageImage[]) : [];
        const cut = found.length >= MOST_IMAGES && { cut: `Camofox lists only the first ${MOST_IMAGES} images.` };
        return { fields: { ...listImages(found), ...cut } };
      }
      case "screenshot": {
        const png = await send(this.#request("GET", `${this.#tab}/screenshot`), this.settings.env, this.#limitMs);
        const note = action.annotate && { note: "Camofox cannot draw refs on a screenshot. The snapshot has them." };
        return { png: png.toString("base64"), ...(note && { fields: note, tree: await this.#tree() }) };
      }
      case "evaluate": {
        const { browser, security } = this.settings.config;
        if (!browser.allow_private_urls && !security.allow_private_urls) throw new UserError(NO_SCRIPTS);
        return { json: JSON.stringify((await post("evaluate", { expression: action.expression })).result ?? null) };
      }
      default:
        throw new UserError("Camofox has no console messages, dialogs or CDP to offer.");
    }
  }

  /** Camofox hands out a long tree in pieces, each followed by a mark and the tree's end. */
  async #tree(): Promise<string> {
    let tree = "";
    for (let offset = 0, pieces = 1; ; pieces++) {
      const { snapshot, nextOffset } = await this.#ask("GET", `${this.#tab}/snapshot`, { offset });
      const piece = String(snapshot ?? "");
      if (typeof nextOffset !== "number" || pieces === MOST_PIECES)
        return (tree + piece).replace(/\[(e\d+)\]/g, "[@$1]");
      tree += piece.slice(0, nextOffset - offset);
      offset = nextOffset;
    }
  }

  /** In a container, loopback is the container. */
  #toAlias(written: string): string {
    const url = new URL(written);
    if (this.#rules.rewrite_loopback_urls && isLoopback(url.hostname)) url.hostname = this.#rules.loopback_host_alias;
    return url.href;
  }

  #fromAlias(url: string): string {
    const { rewrite_loopback_urls, loopback_host_alias } = this.#rules;
    const isAlias = rewrite_loopback_urls && URL.canParse(url) && new URL(url).hostname === loopback_host_alias;
    return isAlias ? url.replace(loopback_host_alias, "127.0.0.1") : url;
  }

  #ask(method: string, path: string, fields?: Mapping): Promise<Mapping> {
    return ask(this.#request(method, path, fields), this.settings.env, this.#limitMs);
  }

  #request(method: string, path: string, fields: Mapping = {}): ServiceRequest {
    const key = this.settings.env.CAMOFOX_ACCESS_KEY || this.settings.env.CAMOFOX_API_KEY;
    const all = { userId: this.#userId, ...fields };
    const request = { service: "Camofox", method, url: this.base + path, headers: {} };
    if (key) request.headers = { authorization: `Bearer ${key}` };
    return method === "POST"
      ? { ...request, body: all }
      : { ...request, url: `${request.url}?${new URLSearchParams(all)}` };
  }
}

/** The name that Hermes gives this home's Camofox profile, so that its logins carry over: the start of a UUID v5. */
function hermesUser(homeDir: string): string {
  const URL_NAMESPACE = Buffer.from("6ba7b8119dad11d180b400c04fd430c8", "hex");
  const name = `camofox-user:${join(homeDir, "browser_auth", "camofox")}`;
  return `hermes_${createHash("sha1").update(URL_NAMESPACE).update(name).digest("hex").slice(0, 10)}`;
}

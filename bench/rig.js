// The load that every gateway benchmark shares: a signed webhook, an instant streaming model, a reply to a stand-in Telegram.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { sendJson, serve } from "../test/support/http.js";
import { chunk, sendEvents } from "../test/support/model.js";
import { freePort } from "../test/support/ports.js";
import { Home, hmac, SECRET } from "../test/support/program.js";
import { Recording } from "../test/support/signals.js";
import { BOT_TOKEN, startTelegram } from "../test/support/telegram.js";

const REPLY = "The change looks **sound**. Approved.";
const USAGE = { prompt_tokens: 900, completion_tokens: 9, total_tokens: 909 };
const KNOCK_EVERY = 5;

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

function family(pid) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n");
  const parents = rows.map((row) => row.trim().split(/\s+/).map(Number));
  const below = (id) => [id, ...parents.filter(([, parent]) => parent === id).flatMap(([child]) => below(child))];
  return below(pid);
}

/** Of a process and all below it, from Linux's /proc. */
export function usageOf(pid) {
  const usage = { mb: 0, peakMb: 0, cpuMs: 0 };
  for (const member of family(pid)) {
    const status = readFileSync(`/proc/${member}/status`, "utf8");
    const mb = (field) => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1] ?? 0) / 1024;
    const ticks = readFileSync(`/proc/${member}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15);
    usage.mb += mb("VmRSS");
    usage.peakMb += mb("VmHWM");
    usage.cpuMs += ticks.reduce((sum, each) => sum + Number(each) * 10, 0);
  }
  return usage;
}

/** A new Hermes home with both stand-ins, for one gateway at a time. */
export class Rig {
  home = new Home();
  posted = 0;
  /** When the model first saw the latest message. A peer may ask again, for a title. */
  askedAt = undefined;
  /** What the model waits for before it answers. */
  hold = undefined;
  ports = [];
  #replies = 0;
  #progress = new Recording();

  static async open(profiles = ["default"], chats = 1) {
    const rig = Object.assign(new Rig(), { chats });
    rig.model = await serve((...call) => rig.#answer(...call));
    rig.telegrams = [];
    for (const profile of profiles) await rig.#addProfile(profile === "default" ? "." : `profiles/${profile}`);
    return rig;
  }

  async #addProfile(folder) {
    const token = BOT_TOKEN.replace(/^\d+/, (id) => Number(id) + this.ports.length);
    const [telegram, port] = [await startTelegram({ token }), await freePort()];
    // Counted and not kept, so that a long run does not slow the stand-in.
    telegram.calls.add = () => undefined;
    telegram.messages.add = ({ text }) => {
      this.#progress.items.length = 0;
      if (text.includes("Approved")) this.#progress.add(++this.#replies);
    };
    this.telegrams.push(telegram);
    this.ports.push(port);
    const front = "name: review\ndescription: Reviews a change.";
    this.home.write(`${folder}/skills/review/SKILL.md`, `---\n${front}\n---\n\n${"Review the change. ".repeat(100)}\n`);
    const to = { deliver: "telegram", deliver_extra: { chat_id: this.chats > 1 ? "{chat}" : "42" } };
    const routes = { bench: { secret: SECRET, prompt: "{message}", skills: ["review"], ...to } };
    this.home.write(`${folder}/config.yaml`, {
      model: { provider: "custom", default: "bench", base_url: `${this.model.url}/v1`, context_length: 128_000 },
      platforms: {
        webhook: { enabled: true, extra: { host: "127.0.0.1", port, rate_limit: 1_000_000, routes } },
        telegram: { enabled: true, token, extra: { base_url: telegram.baseUrl } },
      },
    });
  }

  async #answer({ path, body }, response) {
    if (!path.endsWith("/chat/completions")) return sendJson(response, 404, { error: { message: "No such path" } });
    if (JSON.stringify(body.messages.at(-1)).includes(`change ${this.posted}.`)) this.askedAt ??= performance.now();
    await this.hold;
    const message = { role: "assistant", content: REPLY };
    if (!body.stream) return sendJson(response, 200, { choices: [{ message, finish_reason: "stop" }], usage: USAGE });
    const halves = [REPLY.slice(0, 18), REPLY.slice(18)].map((content) => chunk({ role: "assistant", content }));
    sendEvents(response, [...halves, chunk({}, "stop"), { choices: [], usage: USAGE }]);
    response.end("data: [DONE]\n\n");
  }

  /** Starts a gateway, and resolves once each profile has answered one message. */
  async start(command) {
    this.child = this.home.spawn([], { command, env: { HERMES_HOME: this.home.dir } });
    let said = "";
    for (const stream of [this.child.stdout, this.child.stderr])
      stream.on("data", (data) => {
        said = (said + data).slice(-2000);
      });
    for (const port of this.ports) {
      for (;;) {
        if (this.child.exitCode !== null) throw new Error(`${command.join(" ")} ended:\n${said}`);
        const [{ reason }] = await Promise.allSettled([this.post(port)]);
        if (!reason) break;
        if (reason.code !== "ECONNREFUSED") throw reason;
        this.posted--;
        await sleep(KNOCK_EVERY);
      }
    }
    await this.answered();
  }

  async stop() {
    if (this.child?.kill("SIGTERM")) await once(this.child, "exit");
  }

  post(port = this.ports[0]) {
    this.askedAt = undefined;
    const message = `Please review change ${++this.posted}. ${"Some detail. ".repeat(70)}`;
    const body = JSON.stringify({ message, ...(this.chats > 1 && { chat: 1000 + (this.posted % this.chats) }) });
    const signature = `sha256=${hmac(SECRET, body)}`;
    const headers = { "x-hub-signature-256": signature, "x-request-id": `bench-${this.posted}` };
    return new Promise((resolve, reject) => {
      const onReply = (reply) =>
        reply.resume().statusCode === 202 ? resolve() : reject(new Error(`HTTP ${reply.statusCode}`));
      request(`http://127.0.0.1:${port}/webhooks/bench`, { method: "POST", headers }, onReply)
        .on("error", reject)
        .end(body);
    });
  }

  /** Resolves once so many replies have arrived. */
  answered(count = this.posted) {
    return this.#progress.until(() => this.#replies >= count);
  }

  /** Posts `count` webhooks at once, and waits for all their replies. */
  async burst(count) {
    await Promise.all(Array.from({ length: count }, () => this.post()));
    await this.answered();
  }

  async close() {
    await this.home.remove();
    for (const server of [this.model, ...this.telegrams]) server.close();
    if (this.#replies > this.posted) throw new Error(`${this.posted} webhooks got ${this.#replies} replies`);
  }
}

/** Runs `work` on a new rig. */
export async function withRig(work, profiles, chats) {
  const rig = await Rig.open(profiles, chats);
  try {
    return await work(rig);
  } finally {
    await rig.close();
  }
}

export const figure = (value) => value.toFixed(value < 2 ? 2 : value < 20 ? 1 : 0).padStart(9);

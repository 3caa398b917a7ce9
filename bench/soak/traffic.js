// The soak's messages, and the model and Telegram that they meet. Nothing is kept of one that has been answered.
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { chunk, sendEvents, startModel } from "../../test/support/model.js";
import { freePort } from "../../test/support/ports.js";
import { hmac, SECRET } from "../../test/support/program.js";
import { gate } from "../../test/support/signals.js";
import { BOT_TOKEN, startTelegram, USER } from "../../test/support/telegram.js";

const API_KEY = "soak-api-key-0000000000";
const DETAIL = "Some detail. ".repeat(30);
const VIEW = { name: "skill_view", args: { name: "review" } };
const SHELL = { name: "terminal", args: { command: "echo soaked" } };
const SEARCH = { name: "search_files", args: { pattern: "soaked", path: "." } };
const NEW_TASK = { name: "kanban_create", args: { title: "Tidy up", assignee: "default" } };
const TASK_DONE = { name: "kanban_complete", args: { summary: "Tidied." } };

/** A chat or conversation lasts for 400 turns of the mix, and is never heard of again. */
const passing = (n) => 1000 + Math.floor(n / 400) * 100 + (n % 100);

/** Of every 200 turns, how many are of each kind. */
const MIX = [
  [90, (traffic) => traffic.hook("review")],
  [16, (traffic) => traffic.hook("review", { call: VIEW })],
  [24, (traffic, n) => traffic.hook("thread", { thread: passing(n) })],
  [40, (traffic, n) => traffic.chat(passing(n))],
  [4, (traffic, n) => traffic.chat(passing(n), { call: VIEW })],
  [1, (traffic, n) => traffic.chat(passing(n), { call: SHELL })],
  [8, (traffic) => traffic.api({ stream: false })],
  [13, (traffic) => traffic.api({ stream: true })],
  [4, (traffic) => traffic.api({ stream: true, left: gate() })],
].flatMap(([count, send]) => Array(count).fill(send));

export class Traffic {
  sent = 0;
  /** What the gateway began by itself, and the faults that it was dealt. */
  counts = { jobs: 0, faults: 0 };
  /** A line that the skill has now, which each of its webhooks must bring to the model. */
  skillLine;
  /** The messages that await a reply, by number. */
  open = new Map();
  #mixed = 0;

  /** @param fail is told of whatever a gateway should never do. */
  static async open(fail) {
    const traffic = Object.assign(new Traffic(), { fail, ports: { hooks: await freePort(), api: await freePort() } });
    traffic.model = await startModel({ keep: false, respond: (seen) => traffic.#respond(seen) });
    const telegram = await startTelegram({ intercept: (body) => traffic.#interceptSend(body) });
    for (const kept of [telegram.calls, telegram.polls, telegram.chores]) kept.add = () => undefined;
    telegram.messages.add = ({ text }) => traffic.#hear(text);
    return Object.assign(traffic, { telegram });
  }

  get env() {
    return `TELEGRAM_BOT_TOKEN=${BOT_TOKEN}\nTELEGRAM_ALLOW_ALL_USERS=true\nAPI_SERVER_KEY=${API_KEY}\n`;
  }

  get config() {
    const route = { secret: SECRET, prompt: "{message}", deliver: "telegram", deliver_extra: { chat_id: "7" } };
    const review = { ...route, skills: ["review"], toolsets: ["skills"] };
    const routes = {
      review,
      thread: { ...review, conversation: "{thread}" },
      chores: { ...route, toolsets: ["kanban", "file"] },
    };
    return {
      model: { provider: "custom", default: "test-model", base_url: this.model.baseUrl, context_length: 64_000 },
      platforms: {
        webhook: { enabled: true, extra: { host: "127.0.0.1", port: this.ports.hooks, rate_limit: 1e6, routes } },
        telegram: { extra: { base_url: this.telegram.baseUrl } },
        api_server: { extra: { port: this.ports.api, max_concurrent_runs: 0 } },
      },
    };
  }

  /** The next turn of the mix. The stride spreads each kind evenly. */
  next() {
    const n = this.#mixed++;
    return MIX[(n * 77) % MIX.length](this, n);
  }

  /** The one chat that lasts for the whole run. */
  regular() {
    return this.chat(USER);
  }

  /** A board task, a search in a thread of its own, and one passing fault of each kind. */
  daily() {
    return [
      this.hook("chores", { call: NEW_TASK }),
      this.hook("chores", { call: SEARCH }),
      this.hook("review", { modelFault: { status: 503 } }),
      this.hook("review", { modelFault: breakOff }),
      this.chat(2, { sendFault: { status: 502, html: "Bad Gateway" } }),
      this.chat(3, { sendFault: { status: 429, description: "Too Many Requests", parameters: { retry_after: 1 } } }),
    ];
  }

  /** Resolves with the turn's id, and the messages of the model's last request. */
  async hook(route, { thread, ...plan } = {}) {
    // A conversation keeps the edition that it began with.
    const line = { review: this.skillLine, thread: "This is edition" }[route];
    const { message, answered } = this.#begin({ ...plan, line });
    const body = JSON.stringify({ message, thread });
    const headers = { "x-hub-signature-256": `sha256=${hmac(SECRET, body)}`, "x-request-id": `soak-${this.sent}` };
    const receipt = await text(await send(this.ports.hooks, `/webhooks/${route}`, headers, body));
    return { receipt: JSON.parse(receipt), messages: await answered };
  }

  chat(from, plan = {}) {
    const { message, answered } = this.#begin(plan);
    this.telegram.write(message, { from });
    return answered;
  }

  /** With `left`, the caller hangs up while the model is still writing. */
  async api({ stream, left }) {
    const { message, n } = this.#begin({ left });
    const body = JSON.stringify({ stream, messages: [{ role: "user", content: message }] });
    const response = await this.#callApi("/v1/chat/completions", body);
    if (left) {
      for await (const piece of response) if (String(piece).includes("Working")) break;
      left.open();
    } else {
      const answer = await text(response);
      if (!answer.includes(`#${n}.`)) this.fail(`API request ${n} was answered with ${answer}`);
    }
    this.open.delete(n);
  }

  async health() {
    return JSON.parse(await text(await this.#callApi("/health/detailed")));
  }

  close() {
    this.model.close();
    this.telegram.close();
  }

  #callApi(path, body) {
    return send(this.ports.api, path, { authorization: `Bearer ${API_KEY}` }, body);
  }

  #begin(plan) {
    const [n, { open, opened }] = [++this.sent, gate()];
    this.open.set(n, { ...plan, answer: open });
    return { n, message: `Please look at #${n}. ${DETAIL}`, answered: opened };
  }

  #respond({ body }) {
    const { messages } = body;
    const last = messages.at(-1);
    const asked = messages.findLast(({ role }) => role === "user").content;
    const usage = { prompt_tokens: Math.round(JSON.stringify(body).length / 4) };
    if (!body.tools) return { text: "A summary of many messages that were much alike.", usage };
    if (asked.includes("# Task t_")) return last.role === "tool" ? "Tidied." : { calls: [TASK_DONE] };
    if (asked.includes("Write the digest")) return "The digest.";

    const n = Number([...asked.matchAll(/look at #(\d+)/g)].at(-1)?.[1]);
    const plan = this.open.get(n);
    if (!plan) return this.fail(`The model was asked what nobody waits for: ${asked.slice(-600)}`);
    plan.messages = messages;
    if (plan.line && !messages.some(({ content }) => content?.includes(plan.line)))
      this.fail(`Message ${n} reached the model without "${plan.line}"`);
    if (plan.modelFault) return this.#deal(plan, "modelFault");
    if (plan.left) return (response) => outlast(plan.left, response);
    if (plan.call && last.role !== "tool") return { calls: [plan.call], usage };
    if (plan.call && JSON.parse(last.content).error) this.fail(`${plan.call.name} failed: ${last.content}`);
    // The number is in the second half, which is streamed in one piece.
    return { text: `The change looks **sound**, and nothing is left to do. Done with #${n}.`, usage };
  }

  #deal(plan, kind) {
    const fault = plan[kind];
    plan[kind] = undefined;
    this.counts.faults++;
    return fault;
  }

  #interceptSend({ text }) {
    const plan = this.open.get(numberIn(text));
    return plan?.sendFault && this.#deal(plan, "sendFault");
  }

  #hear(text) {
    if (text.includes("The digest.")) this.counts.jobs++;
    const n = numberIn(text);
    if (!n) return;
    const plan = this.open.get(n);
    if (!this.open.delete(n)) return this.fail(`Message ${n} was answered twice`);
    plan.answer(plan.messages);
  }
}

const numberIn = (reply) => Number(/Done with #(\d+)/.exec(reply)?.[1]);

async function send(port, path, headers, body) {
  const outgoing = request({ host: "127.0.0.1", port, path, headers, method: body ? "POST" : "GET" });
  const [response] = await once(outgoing.end(body), "response");
  if (body && response.statusCode >= 300) throw new Error(`${path}: ${response.statusCode} ${await text(response)}`);
  return response;
}

function breakOff(response) {
  sendEvents(response, [chunk({ role: "assistant", content: "The cha" })]);
  response.socket.end();
}

async function outlast(left, response) {
  sendEvents(response, [chunk({ role: "assistant", content: `Working on it. ${DETAIL}` })]);
  await left.opened;
  response.end(`data: ${JSON.stringify(chunk({ content: "Done." }, "stop"))}\n\ndata: [DONE]\n\n`);
}

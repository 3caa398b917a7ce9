import OpenAI from "openai";
import { deepMerge } from "../../src/base/records.ts";
import { chunk, sendEvents } from "../support/model.js";
import { gate, Recording } from "../support/signals.js";
import { test as base } from "../support/world.js";

export const KEY = "api-server-key-0123456789";

function originOf({ banner }) {
  const found = /api_server: (http:\S+)\/v1/.exec(banner);
  if (!found) throw new Error(`The API server is not listening:\n${banner}`);
  return found[1];
}

/** Calls one API server, with the official client and by hand. */
export class Api {
  constructor(gateway, origin = originOf(gateway)) {
    this.gateway = gateway;
    this.origin = origin;
    this.client = new OpenAI({ baseURL: `${origin}/v1`, apiKey: KEY });
  }

  send(method, path, body, headers = {}, signal = undefined) {
    return fetch(this.origin + path, {
      ...{ method, signal, headers: { authorization: `Bearer ${KEY}`, ...headers } },
      body: body?.constructor === Object ? JSON.stringify(body) : body,
      duplex: "half",
    });
  }

  async call(...args) {
    const response = await this.send(...args);
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: text && JSON.parse(text) };
  }

  get(path, headers) {
    return this.call("GET", path, undefined, headers);
  }

  post(path, body, headers) {
    return this.call("POST", path, body, headers);
  }

  chat(content, headers, more) {
    return this.post("/v1/chat/completions", { messages: [{ role: "user", content }], ...more }, headers);
  }

  async run(input, more) {
    return (await this.post("/v1/runs", { input, ...more })).body.run_id;
  }

  /** The data of each event as it comes, with its name as `sse`. `ended` gives them all. */
  async listen(path, body, headers) {
    const leaving = new AbortController();
    const response = await this.send(body ? "POST" : "GET", path, body, headers, leaving.signal);
    const events = new Recording();
    const read = async () => {
      let rest = "";
      for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
        const frames = (rest + text).split("\n\n");
        rest = frames.pop();
        for (const frame of frames) {
          const [, sse, data] = /^(?:event: (.*)\n)?data: (\{.*)$/.exec(frame) ?? [];
          events.add(data ? { sse, ...JSON.parse(data) } : { raw: frame });
        }
      }
      return events.items.filter(({ raw }) => !raw);
    };
    const ended = read().catch((error) => (leaving.signal.aborted ? undefined : error));
    const next = (name) => events.until((items) => items.find(({ event }) => event === name));
    return { response, events, ended, next, leave: () => leaving.abort() };
  }

  async events(run) {
    return (await this.listen(`/v1/runs/${run}/events`)).ended;
  }
}

export const withApi = (config = {}) =>
  deepMerge({ agent: { api_max_retries: 1 }, platforms: { api_server: { extra: { key: KEY, port: 0 } } } }, config);

export const test = base.extend({
  serve: ({ start }, use) => use(async (config, options) => new Api(await start(withApi(config), options))),
});

/** What the model was last sent, without the system prompt. */
export const lastSent = (model) =>
  model.requests.items
    .at(-1)
    .body.messages.slice(1)
    .map(({ role, content }) => `${role}: ${content ?? ""}`);

export const lastSystem = (model) => model.requests.items.at(-1).body.messages[0].content;
export const latest = ({ body }) => body.messages.at(-1);

/** A reply that sends `text` and then waits, until it is told to `finish` or to `breakOff`. */
export function halfReply(text) {
  const { open, opened } = gate();
  const reply = (response) => {
    sendEvents(response, [chunk({ role: "assistant", content: text })]);
    open(response);
  };
  const rest = (content) => [chunk({ content }), chunk({}, "stop")].map((one) => `data: ${JSON.stringify(one)}\n\n`);
  return Object.assign(reply, {
    opened,
    finish: async (content) => (await opened).end(`${rest(content).join("")}data: [DONE]\n\n`),
    breakOff: async () => (await opened).destroy(),
  });
}

export const TODO = { name: "todo", args: { todos: [{ id: "1", content: "Plan", status: "pending" }] } };

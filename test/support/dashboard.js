import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { Recording } from "./signals.js";

/** A client of a running dashboard. It keeps the cookie that it is given, as a browser would. */
export class Client {
  cookie = "";

  /** @param link a sign-in link, or just the address. */
  constructor(link) {
    this.link = link;
    this.url = new URL(link).origin;
  }

  signIn(link = this.link) {
    return this.post("/api/auth/link", { token: new URL(link).hash.replace("#token=", "") });
  }

  async fetch(path, { method = "GET", body, headers, signal } = {}) {
    const response = await fetch(this.url + path, {
      ...{ method, signal, body: typeof body === "object" ? JSON.stringify(body) : body },
      headers: { cookie: this.cookie, ...(method !== "GET" && { "content-type": "application/json" }), ...headers },
    });
    this.cookie = response.headers.get("set-cookie")?.split(";")[0] ?? this.cookie;
    return response;
  }

  async request(method, path, body, headers) {
    const response = await this.fetch(path, { method, body, headers });
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, headers: response.headers, body: await response[isJson ? "json" : "text"]() };
  }

  get(path, headers) {
    return this.request("GET", path, undefined, headers);
  }

  post(path, body = {}, headers = {}) {
    return this.request("POST", path, body, headers);
  }

  /** Records a stream's `{ event, data }` as they come. `ended` settles when it is over, and `close()` leaves it. */
  async events(path, options = {}) {
    const leave = new AbortController();
    const response = await this.fetch(path, { ...options, signal: leave.signal });
    if (!response.ok) throw new Error(`${path} gave ${response.status}: ${await response.text()}`);
    const events = new Recording();
    const read = async () => {
      let rest = "";
      for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
        const blocks = (rest + piece).split("\n\n");
        rest = blocks.pop();
        for (const block of blocks) {
          const field = (name) => new RegExp(`^${name}: ?(.*)$`, "m").exec(block)?.[1];
          if (field("data")) events.add({ event: field("event") ?? "message", data: JSON.parse(field("data")) });
        }
      }
    };
    const ended = read().then(
      () => "ended",
      (error) => error,
    );
    return Object.assign(events, { ended, close: () => leave.abort() });
  }
}

/** Runs `kerux dashboard` on a free port, and signs in unless told not to. The home's `remove` ends it. */
export async function startDashboard(home, { args = [], signIn = true, ...options } = {}) {
  mkdirSync(home.dir, { recursive: true });
  const child = home.spawn(["dashboard", "--port", "0", "--no-open", ...args], options);
  const exited = once(child, "close").then(([code, signal]) => code ?? signal);
  const lines = new Recording();
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", (line) => lines.add(line));
  const ready = lines.until((all) => all.find((line) => line.startsWith("HERMES_DASHBOARD_READY")));
  if (typeof (await Promise.race([ready, exited.then(() => 0)])) !== "string")
    throw new Error(`The dashboard exited with ${await exited}: ${lines.items.join("\n")}`);
  const client = new Client(/http\S+#token=\S+/.exec(lines.items.join("\n"))[0]);
  if (signIn) await client.signIn();
  const stop = (signal = "SIGTERM") => {
    child.kill(signal);
    return exited;
  };
  return Object.assign(client, { child, lines, exited, stop });
}

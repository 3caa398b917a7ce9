import { spawn } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { stringify } from "yaml";
import { Recording } from "./signals.js";

export const REPO = join(import.meta.dirname, "../..");
export const KERUX = join(REPO, "bin/kerux");
export const SECRET = "route-secret-0001";

export const hmac = (secret, body, encoding = "hex") => createHmac("sha256", secret).update(body).digest(encoding);

/** A home in a temporary folder, and the built program run on it with none of this machine's keys or proxies. */
export class Home {
  base = mkdtempSync(join(tmpdir(), "kerux-"));
  /** Added to the environment of everything that is run on this home. */
  env = {};
  dir = join(this.base, "home");
  /** Set on PostgreSQL, whose server keeps real time. It skips a test that asks for another clock. */
  refuseClock;
  #children = new Set();
  #gateways = [];

  path(file) {
    return join(this.dir, file);
  }

  /** An object is written as YAML or JSON, by the file's name. */
  write(file, content) {
    const isData = content.constructor === Object;
    mkdirSync(dirname(this.path(file)), { recursive: true });
    const data = () => (file.endsWith(".json") ? JSON.stringify(content) : stringify(content, { version: "1.1" }));
    writeFileSync(this.path(file), isData ? data() : content);
    return this;
  }

  read(file) {
    return readFileSync(this.path(file), "utf8");
  }

  skill(folder, body = "Do the thing.", front = `name: ${folder.split("/").at(-1)}\ndescription: A test skill.`) {
    const content = `---\n${front}\n---\n\n${body}\n`;
    this.write(`skills/${folder}/SKILL.md`, content);
    return content;
  }

  log(profileDir = ".") {
    return this.read(`${profileDir}/logs/kerux.log`)
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  }

  spawn(args, { env = {}, node = [], command = [process.execPath, ...node, KERUX] } = {}) {
    const clean = {
      PATH: process.env.PATH,
      HOME: this.base,
      KERUX_HOME: this.dir,
      HERMES_MANAGED_DIR: join(this.base, "managed"),
    };
    const child = spawn(command[0], [...command.slice(1), ...args], { env: { ...clean, ...this.env, ...env } });
    this.#children.add(child);
    return child;
  }

  async run(...args) {
    const options = typeof args.at(-1) === "object" ? args.pop() : {};
    const child = this.spawn(args, options);
    child.stdin.end(options.input);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    return { code, stdout, stderr };
  }

  async json(...args) {
    const { stdout, stderr } = await this.run(...args, "--json");
    if (!stdout) throw new Error(`kerux ${args.join(" ")} printed no JSON: ${stderr}`);
    return JSON.parse(stdout);
  }

  async incidents() {
    return (await this.json("status")).profiles.flatMap((profile) => profile.incidents);
  }

  /** `clock` is `{ speed, ahead }`. */
  async start({ args = [], clock, ...options } = {}) {
    if (clock) this.refuseClock?.();
    const fastClock = clock && {
      node: ["--import", join(import.meta.dirname, "fast-clock.js")],
      env: { CLOCK_SPEED: String(clock.speed ?? 1), CLOCK_AHEAD: String(clock.ahead ?? 0) },
    };
    const gateway = new Gateway(this.spawn(["gateway", "run", "-v", ...args], { ...fastClock, ...options }));
    this.#gateways.push(gateway);
    await gateway.ready;
    return gateway;
  }

  /** The end of what each gateway printed, for a failure that cannot be repeated. */
  lastWords() {
    const describe = ({ child, lines }) => [`Gateway ${child.pid}:`, ...lines.items.slice(-30)].join("\n");
    return this.#gateways.slice(-3).map(describe).join("\n\n");
  }

  async remove() {
    const alive = [...this.#children].filter((child) => child.kill("SIGKILL"));
    await Promise.all(alive.map((child) => once(child, "exit")));
    // A child of a gateway that was killed may still be writing.
    await rm(this.base, { recursive: true, force: true, maxRetries: 10 });
  }
}

export class Gateway {
  /** The log, as `-v` prints it. */
  lines = new Recording();
  banner = "";

  constructor(child) {
    this.child = child;
    this.exited = once(child, "close").then(([code, signal]) => code ?? signal);
    createInterface({ input: child.stderr }).on("line", (line) => this.lines.add(line));
    this.ready = new Promise((resolve, reject) => {
      child.stdout.on("data", (data) => {
        this.banner += data;
        if (/is running.*\n\n$/s.test(this.banner)) resolve();
      });
      void this.exited.then((code) =>
        reject(new Error(`The gateway exited with ${code}: ${this.lines.items.join("\n")}`)),
      );
    });
  }

  /** One for each profile that takes webhooks. */
  get urls() {
    return Array.from(this.banner.matchAll(/(http:\S+)\/webhooks\/ROUTE/g), ([, url]) => url);
  }

  get url() {
    return this.urls[0];
  }

  /** Resolves once `times` lines of the log match. */
  logged(pattern, times = 1) {
    const matches = (line) => (typeof pattern === "string" ? line.includes(pattern) : pattern.test(line));
    return this.lines.until((lines) => lines.filter(matches)[times - 1]);
  }

  /** Signs like GitHub, unless `secret` is null. Each call is a new delivery, unless `id` is given or is null. */
  async post(
    route,
    payload = { message: "hello" },
    { secret = SECRET, id = randomUUID(), headers = {}, url = this.url, signal } = {},
  ) {
    const body = typeof payload === "string" || payload instanceof Uint8Array ? payload : JSON.stringify(payload);
    const response = await fetch(route.startsWith("/") ? url + route : `${url}/webhooks/${route}`, {
      method: "POST",
      signal,
      body,
      headers: {
        ...(secret === null ? {} : { "x-hub-signature-256": `sha256=${hmac(secret, body)}` }),
        ...(id === null ? {} : { "x-request-id": id }),
        ...headers,
      },
    });
    return { status: response.status, body: await response.json(), headers: response.headers, id };
  }

  async get(path) {
    const response = await fetch(this.url + path);
    return { status: response.status, body: await response.json() };
  }

  stop(signal = "SIGTERM") {
    this.child.kill(signal);
    return this.exited;
  }
}

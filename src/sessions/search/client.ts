import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { UserError } from "../../base/errors.ts";
import { MINUTE } from "../../base/time.ts";
import type { Reply, Request } from "./protocol.ts";
import { checkQuery } from "./query.ts";
import type { Found, OnProgress, Query, SearchIndex } from "./types.ts";

const IDLE_LIFE = 5 * MINUTE;

/** The program that works one database's index. */
export interface Worker {
  /** The build puts it beside the other files of the bundle. */
  file: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  hasIndex(): Promise<boolean>;
}

interface Waiting {
  resolve(found: Found): void;
  reject(error: Error): void;
  onProgress: OnProgress | undefined;
}

/**
 * Indexing blocks its thread, so the index is worked by a process of its own. It starts with the first request, and
 * gives all its memory back by ending when it is idle.
 */
export class SearchProcess implements SearchIndex {
  #child: ChildProcess | undefined;
  #idle: NodeJS.Timeout | undefined;
  #lastId = 0;
  readonly #waiting = new Map<number, Waiting>();

  constructor(private readonly worker: Worker) {}

  async search(query: Query, patienceMs: number, onProgress?: OnProgress): Promise<Found> {
    checkQuery(query.text);
    return this.#ask({ query, patienceMs }, onProgress);
  }

  async catchUp(onProgress?: OnProgress): Promise<void> {
    await this.#ask({ patienceMs: Number.POSITIVE_INFINITY }, onProgress);
  }

  exists(): Promise<boolean> {
    return this.worker.hasIndex();
  }

  async close(): Promise<void> {
    const child = this.#child;
    if (!child) return;
    this.#drop(child, "was closed");
    child.ref();
    if (child.connected) child.disconnect();
    await once(child, "exit");
  }

  #ask(request: Omit<Request, "id">, onProgress: OnProgress | undefined): Promise<Found> {
    const child = this.#child ?? this.#start();
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject, onProgress });
      this.#keepAlive(child);
      child.send({ id, ...request } satisfies Request);
    });
  }

  #start(): ChildProcess {
    const { file, args, env } = this.worker;
    const child = fork(new URL(file, import.meta.url), args, {
      env,
      // A small heap is collected sooner.
      execArgv: ["--max-semi-space-size=4", "--max-old-space-size=512"],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    child.on("message", (reply: Reply) => this.#receive(child, reply));
    child.on("error", (error) => this.#drop(child, `failed (${error.message})`));
    child.on("exit", (code, signal) => this.#drop(child, `ended (${signal ?? `exit code ${code}`})`));
    this.#idle = setTimeout(() => (this.#waiting.size > 0 ? this.#idle?.refresh() : this.close()), IDLE_LIFE).unref();
    this.#child = child;
    return child;
  }

  #receive(child: ChildProcess, reply: Reply): void {
    if (child !== this.#child) return;
    if ("share" in reply) for (const { onProgress } of this.#waiting.values()) onProgress?.(reply.share);
    else {
      const waiting = this.#waiting.get(reply.id);
      this.#waiting.delete(reply.id);
      if ("error" in reply) waiting?.reject(new UserError(reply.error));
      else waiting?.resolve(reply.found);
    }
    this.#keepAlive(child);
  }

  /** The child holds this process open only while an answer is owed. */
  #keepAlive(child: ChildProcess): void {
    const hold = this.#waiting.size > 0 ? "ref" : "unref";
    child[hold]();
    child.channel?.[hold]();
    this.#idle?.refresh();
  }

  #drop(child: ChildProcess, how: string): void {
    if (child !== this.#child) return;
    this.#child = undefined;
    clearTimeout(this.#idle);
    for (const { reject } of this.#waiting.values()) reject(new UserError(`The search process ${how}. Try again.`));
    this.#waiting.clear();
  }
}

// Loaded into the gateway with --import and --expose-gc. It answers each line of standard input with one on standard output.
import { subscribe } from "node:diagnostics_channel";
import { EventEmitter, getEventListeners, once } from "node:events";
import { readdirSync, readlinkSync } from "node:fs";
import { createInterface } from "node:readline";
import { setImmediate as nextTick } from "node:timers/promises";
import { skip, timers } from "./clock.js";

const MB = 1024 * 1024;
/** Listeners count once so many wait for one event. Following every emitter would itself cost memory. */
const CROWD = 4;

// Threads and forks must not load this again.
process.execArgv.length = 0;

const crowds = new Set();
const followed = new WeakSet();
for (const [prototype, method] of [
  [EventEmitter.prototype, "on"],
  [EventEmitter.prototype, "addListener"],
  [EventTarget.prototype, "addEventListener"],
]) {
  const add = prototype[method];
  prototype[method] = function (type, ...rest) {
    const result = add.call(this, type, ...rest);
    if (!followed.has(this) && getEventListeners(this, type).length >= CROWD) {
      followed.add(this);
      crowds.add({ ref: new WeakRef(this), type });
    }
    return result;
  };
}

function countListeners() {
  let count = 0;
  for (const crowd of crowds) {
    const target = crowd.ref.deref();
    if (!target) crowds.delete(crowd);
    const sizes = target
      ? (target.eventNames?.() ?? [crowd.type]).map((type) => getEventListeners(target, type).length)
      : [];
    for (const size of sizes) if (size >= CROWD) count += size;
  }
  return count;
}

/** How often each of the gateway's own commands has ended well. */
const ran = { backup: 0, doctor: 0 };
const duties = new Set();
subscribe("child_process", async ({ process: child }) => {
  // It is announced before it has its arguments.
  await undefined;
  const duty = Object.keys(ran).find((name) => child.spawnargs.includes(name));
  if (!duty) return;
  const ended = once(child, "close");
  duties.add(ended);
  const [code] = await ended;
  if (code === 0) ran[duty]++;
  duties.delete(ended);
});

async function dutiesDone() {
  while (duties.size > 0) await Promise.all([...duties, nextTick()]);
}

function descriptors() {
  return readdirSync("/proc/self/fd").flatMap((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`);
    } catch (error) {
      // The listing's own.
      if (error.code === "ENOENT") return [];
      throw error;
    }
  });
}

const requests = {
  async skip(ms) {
    // Or their time limits would pass.
    await dutiesDone();
    skip(ms);
  },

  async measure() {
    await dutiesDone();
    // Before the collection, which would close what only waits for one.
    const open = descriptors();
    const sockets = open.filter((target) => target.startsWith("socket:")).length;
    const resident = process.memoryUsage.rss() / MB;
    for (let round = 0; round < 3; round++) {
      globalThis.gc();
      await nextTick();
    }
    const listeners = countListeners();
    await nextTick();
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return {
      ...{ heap: (heapUsed + external) / MB, resident, files: open.length - sockets, sockets, listeners, ran },
      timers: timers.size,
      handles: process.getActiveResourcesInfo().filter((kind) => !/^(Timeout|Immediate|TCPSocket)/.test(kind)).length,
    };
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const [name, argument] = JSON.parse(line);
  console.log(`probe ${JSON.stringify((await requests[name](argument)) ?? null)}`);
});
process.stdin.unref();

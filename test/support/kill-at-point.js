// Loaded into a gateway with --import. It names the moments before and after each commit and each outside call, such
// as "before commit #3" or "after sendMessage #2", and prints them on standard error.
// A line on standard input starts the count afresh, and names the moment at which the process is to get SIGKILL.
import childProcess from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import { syncBuiltinESMExports } from "node:module";
import { basename } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";

let counts;
let fatal;

process.stdin.unref().on("data", (line) => {
  [counts, fatal] = [new Map(), String(line).trim()];
  process.stderr.write("armed\n");
});

function pass(moment) {
  if (!counts) return;
  counts.set(moment, (counts.get(moment) ?? 0) + 1);
  const point = `${moment} #${counts.get(moment)}`;
  process.stderr.write(`point: ${point}\n`);
  if (point === fatal) process.kill(process.pid, "SIGKILL");
}

/** `nameOf(...args)` is false for a call that does not count. `whenDone(result, done)` is for one that ends later. */
function around(real, nameOf, whenDone = (_, done) => done()) {
  return function (...args) {
    const name = nameOf.apply(this, args);
    if (name) pass(`before ${name}`);
    const result = real.apply(this, args);
    if (name) whenDone(result, () => pass(`after ${name}`));
    return result;
  };
}

// A call is over once the far side has answered, and before the gateway has seen that.
const on = (event) => (emitter, done) => emitter.prependOnceListener(event, done);

const { ClientRequest, ServerResponse } = http;
ClientRequest.prototype.end = around(
  ClientRequest.prototype.end,
  function () {
    // The gateway also knocks at its own door, on a timer.
    return !this.writableEnded && this.path !== "/health" && basename(this.path);
  },
  on("response"),
);
ServerResponse.prototype.end = around(
  ServerResponse.prototype.end,
  function () {
    return this.req.method === "POST" && "answer";
  },
  on("finish"),
);

const { connect } = http2;
http2.connect = (...args) => {
  const session = connect(...args);
  session.request = around(session.request, (headers) => basename(headers[":path"]), on("response"));
  return session;
};

childProcess.spawn = around(
  childProcess.spawn,
  (program) => basename(program),
  ({ stdout }, done) => {
    // A command has had its effect when it first prints.
    const { push } = stdout;
    stdout.push = (...args) => {
      stdout.push = push;
      done();
      return stdout.push(...args);
    };
  },
);

// That is how a change of jobs.json takes effect.
fs.renameSync = around(fs.renameSync, (_, to) => String(to).endsWith("jobs.json") && "jobs.json");
syncBuiltinESMExports();

// The driver's methods are read-only, so each connection gets its own from a prototype put in between.
const real = DatabaseSync.prototype;
DatabaseSync.prototype = Object.create(real, {
  prepare: {
    value(sql) {
      const statement = real.prepare.call(this, sql);
      if (sql !== "COMMIT") return statement;
      const changes = real.prepare.call(this, "SELECT total_changes() AS total");
      let committed = 0;
      const nameOf = () => {
        const before = committed;
        committed = changes.get().total;
        return committed > before && "commit";
      };
      return Object.defineProperty(statement, "all", { value: around(statement.all, nameOf) });
    },
  },
});

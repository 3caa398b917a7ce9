// Loaded into a gateway with --import. It names the moments before and after each commit and each outside call, such
// as "before commit of tool_start #2" or "after sendMessage #1", and prints them on standard error.
// A line on standard input starts the count afresh, and names the moment at which the process is to get SIGKILL.
import childProcess from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import { syncBuiltinESMExports } from "node:module";
import { basename } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";

const BUSY_TRIES = 10;

let counts = new Map();
let fatal;

process.stdin.unref().on("data", (line) => {
  [counts, fatal] = [new Map(), String(line).trim()];
  process.stderr.write("armed\n");
});

/** Adds how often the name has come up. */
function numbered(name) {
  counts.set(name, (counts.get(name) ?? 0) + 1);
  return `${name} #${counts.get(name)}`;
}

/** A moment may go by several names, of which the first is printed. */
function pass(side, names) {
  const points = names.map((name) => numbered(`${side} ${name}`));
  if (points.length > 0) process.stderr.write(`point: ${points[0]}\n`);
  if (points.includes(fatal)) process.kill(process.pid, "SIGKILL");
}

/** `nameOf(...args)` is false for a call that does not count. `whenDone(result, done)` is for one that ends later. */
function around(real, nameOf, whenDone = (_, done) => done()) {
  return function (...args) {
    const names = [nameOf.apply(this, args) || []].flat();
    pass("before", names);
    const result = real.apply(this, args);
    if (names.length > 0) whenDone(result, () => pass("after", names));
    return result;
  };
}

// A call is over once the far side has answered, and before the gateway has seen that.
const on = (event) => (emitter, done) => emitter.prependOnceListener(event, done);

const { ClientRequest, ServerResponse } = http;
ClientRequest.prototype.end = around(
  ClientRequest.prototype.end,
  function () {
    return !this.writableEnded && basename(this.path);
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

// A commit is named after the steps that it holds, or else the rows that it changes. Its number alone would not do,
// since the writes of one tick share a commit.
const real = DatabaseSync.prototype;
const CURSOR = "'cursor ' || substr(new.name, 1, instr(new.name || '.', '.') - 1)";
const NAMES = {
  "insert steps": "iif(new.type = 'event', new.data ->> 'event', new.type)",
  "insert cursors": CURSOR,
  "update cursors": CURSOR,
};
let changes = [];

function watchChanges(db) {
  real.function.call(db, "changed", (what) => changes.push(what));
  const tables = real.prepare.call(
    db,
    "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
  );
  for (const { name } of tables.all()) {
    for (const verb of ["insert", "update", "delete"]) {
      const what = NAMES[`${verb} ${name}`] ?? `'${verb} ${name}'`;
      real.exec.call(
        db,
        `CREATE TEMP TRIGGER ${verb}_${name} AFTER ${verb} ON ${name} BEGIN SELECT changed(${what}); END`,
      );
    }
  }
}

function namesOfCommit() {
  const held = changes.toSorted((a, b) => a.includes(" ") - b.includes(" "));
  changes = [];
  return held.map((what) => `commit of ${what}`);
}

/** As if another process were writing. Whatever fails to wait for the commit then has the time to get out. */
function busyAtFirst(begin) {
  let tries = 0;
  return function () {
    if (!fatal?.startsWith("before commit") || ++tries % BUSY_TRIES === 0) return begin.call(this);
    throw Object.assign(new Error("database is locked"), { code: "ERR_SQLITE_ERROR" });
  };
}

// The driver's methods are read-only, so each connection gets its own from a prototype put in between.
DatabaseSync.prototype = Object.create(real, {
  prepare: {
    value(sql) {
      const statement = real.prepare.call(this, sql);
      const runAs = (value) => Object.defineProperty(statement, "all", { value });
      if (sql === "COMMIT") return runAs(around(statement.all, namesOfCommit));
      if (sql !== "BEGIN IMMEDIATE") return statement;
      watchChanges(this);
      return runAs(busyAtFirst(statement.all));
    },
  },
});

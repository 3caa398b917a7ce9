// Loaded with --import. The process gets SIGKILL just before its KILL_AT-th write to a file or a database.
// With no KILL_AT, it says on standard error how many it made.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { DatabaseSync } from "@photostructure/sqlite";

let writes = 0;

function counted(real, isWrite = () => true) {
  return function (...args) {
    if (isWrite(...args) && ++writes === Number(process.env.KILL_AT)) process.kill(process.pid, "SIGKILL");
    return real.apply(this, args);
  };
}

for (const name of ["copyFileSync", "renameSync", "chmodSync", "fsyncSync"]) fs[name] = counted(fs[name]);
for (const name of ["write", "writeSync"]) fs[name] = counted(fs[name], (fd) => fd > 2);
for (const name of ["rmSync", "unlinkSync"]) fs[name] = counted(fs[name], fs.existsSync);
syncBuiltinESMExports();

// The driver's methods are read-only, so each connection gets its own from a prototype put in between.
const real = DatabaseSync.prototype;
const CHANGES = /\b(INSERT|UPDATE|DELETE|COMMIT|VACUUM|wal_checkpoint)\b/;
DatabaseSync.prototype = Object.create(real, {
  exec: { value: counted(real.exec, (sql) => CHANGES.test(sql) && !sql.startsWith("CREATE")) },
  prepare: {
    value(sql) {
      const statement = real.prepare.call(this, sql);
      for (const name of /^(INSERT|UPDATE|DELETE)/.test(sql) ? ["run", "all"] : [])
        Object.defineProperty(statement, name, { value: counted(statement[name]) });
      return statement;
    },
  },
});

process.on("exit", () => console.error(`writes: ${writes}`));

// Stands in for `systemctl` and `journalctl`, from the units in $HOME/systemd.json. Calls go to $HOME/systemd.log.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [program, ...args] = process.argv.slice(2);
const file = join(process.env.HOME, "systemd.json");
const units = JSON.parse(readFileSync(file, "utf8"));
appendFileSync(join(process.env.HOME, "systemd.log"), `${program} ${args.join(" ")}\n`);

function fail(message) {
  console.error(message);
  process.exit(1);
}

if (args[0] !== "--user") fail("Only user units exist here.");
if (program === "journalctl") {
  if (!args.join(" ").includes("-o json --all")) fail("Without -o json --all, long messages are lost.");
  const since = Date.parse(args[args.indexOf("--since") + 1]);
  for (const { time, message } of units[args[args.indexOf("-u") + 1]]?.journal ?? []) {
    if (time >= since)
      console.log(JSON.stringify({ MESSAGE: message, PRIORITY: "6", __REALTIME_TIMESTAMP: `${time}000` }));
  }
} else {
  const [, verb, name] = args;
  const unit = units[name]?.properties;
  if (verb === "show") {
    for (const [key, value] of Object.entries(unit ?? { LoadState: "not-found", ActiveState: "inactive" }))
      console.log(`${key}=${value}`);
  } else if (!unit) fail(`Unit ${name} not found.`);
  else if (verb === "reset-failed")
    Object.assign(unit, { ActiveState: "inactive", SubState: "dead", Result: "success" });
  else if (verb !== "restart") fail(`Unknown command verb ${verb}.`);
  else if (unit.Result === "start-limit-hit") fail("Start request repeated too quickly.");
  else Object.assign(unit, { ActiveState: "active", SubState: "running", MainPID: 0 });
  if (verb !== "show") writeFileSync(file, JSON.stringify(units));
}

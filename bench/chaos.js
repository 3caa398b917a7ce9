// Sends messages through kills, faults and edits, and checks that the promises held.
// The method is described in docs/reliability.md.
import { parseArgs } from "node:util";
import { Mischief } from "./chaos/mischief.js";
import { Traffic } from "./chaos/traffic.js";
import { judge } from "./chaos/verdict.js";
import { openWorld } from "./chaos/world.js";

const SHOWN_VIOLATIONS = 20;

function readOptions() {
  const defaults = { messages: 10_000, kills: 200, seed: Math.floor(Math.random() * 1e6) };
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: "string" }]));
  const { values } = parseArgs({ options });
  for (const [name, value] of Object.entries(values))
    if (!/^\d+$/.test(value)) throw new Error(`--${name} must be a whole number, not "${value}".`);
  return Object.fromEntries(Object.entries({ ...defaults, ...values }).map(([name, value]) => [name, Number(value)]));
}

let options;
try {
  options = readOptions();
} catch (error) {
  console.error(`${error.message}\nUsage: npm run chaos -- [--messages N] [--kills N] [--seed N]`);
  process.exit(2);
}
const { messages, kills, seed } = options;
console.log(`Chaos: --messages ${messages} --kills ${kills} --seed ${seed}\n`);

const began = performance.now();
const world = await openWorld(seed);
const traffic = new Traffic(world, messages);
const mischief = new Mischief(world, traffic);
try {
  await Promise.race([traffic.stalled(), Promise.all([traffic.run(), mischief.run(kills)])]);
} catch (error) {
  world.violations.add(error.message);
}
await world.close();
judge(world, traffic);

const { figures, violations, home } = world;
figures.set("Seconds", Math.round((performance.now() - began) / 1000));
figures.set("Violations", violations.size);
for (const [name, value] of figures) console.log(`${name.padEnd(48)}${String(value).padStart(7)}`);
for (const violation of [...violations].slice(0, SHOWN_VIOLATIONS)) console.error(`VIOLATION: ${violation}`);
if (violations.size > 0) console.error(`The home is kept in ${home.dir}`);
else await home.remove();
process.exit(violations.size > 0 ? 1 : 0);

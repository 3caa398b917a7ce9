import { join } from "node:path";
import { expect } from "vitest";
import { filesOf, test } from "../support/surgery.js";
import { range } from "../support/world.js";

const byName = (rows, field) => Object.fromEntries(rows.map((row) => [row.name, row[field]]));

test("the audit of skills names each kind of fault, and changes nothing", async ({ ward, home }) => {
  const patient = ward("v0.18");
  expect((await home.run("skills", "audit")).code).toBe(0);
  home.skill("broken", "Text.", "name: broken\ndescription: [broken");
  for (const folder of ["a/twin", "b/twin", "../external/linked", "counted"]) home.skill(folder);
  home.skill("linked", "Read references/here.md and references/gone.md, but not https://example.com/scripts/x.js.");
  home.write("skills/linked/references/here.md", "Here.");
  home.skill("huge", "word ".repeat(5000));
  home.write("skills/.usage.json", { counted: { use_count: 1 } });
  patient.edit("config.yaml", "disabled: []", `disabled: [risk-check]\n  external_dirs: [${home.path("external")}]`);
  patient.edit("config.yaml", "- multi-model-review", "- multi-model-review\n            - absent");
  const before = filesOf(home);

  const { code, stdout } = await home.run("skills", "audit", "--json");
  const { issues } = JSON.parse(stdout);
  expect(code).toBe(1);
  expect([...new Set(issues.map(({ kind, skill }) => `${kind} ${skill}`))].sort()).toEqual([
    "dead_link linked",
    "disabled_but_referenced risk-check",
    "duplicate twin",
    "invalid broken",
    "large huge",
    "missing absent",
    ...["broken", "huge", "linked", "twin"].map((name) => `never_used ${name}`),
    "shadowed linked",
  ]);
  expect(issues.filter(({ kind }) => kind === "dead_link")).toMatchObject([
    { detail: expect.stringContaining("references/gone.md") },
  ]);
  expect(filesOf(home)).toEqual(before);
});

test("a damaged cron file or database does not stop the audits", async ({ ward, home }) => {
  const patient = ward("v0.11");
  patient.damage("messages");
  home.write("cron/jobs.json", "{").write("kerux.db", "not a database ".repeat(100));
  expect(await home.run("skills", "audit")).toMatchObject({
    stdout: expect.stringContaining("enabled skills"),
    stderr: expect.stringContaining("jobs.json"),
  });
  expect(await home.run("doctor", "--performance")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("state.db"),
    stderr: expect.stringContaining("only in part"),
  });
});

test("--compare tells a real change from noise", async ({ ward, home }) => {
  const patient = ward("v0.16");
  const file = join(home.base, "before.json");
  const calls = (ago, model, latencies) => {
    for (const [at, latency] of latencies.entries())
      patient.log(
        ago,
        `INFO agent.conversation_loop: API call #${at}: model=${model} provider=p in=1 out=1 total=2 latency=${latency}s`,
      );
  };
  const spread = (from) => range(12).map((at) => from + at);
  for (const model of ["noisy", "quicker", "slower", "rare"]) calls(60_000, model, spread(20));
  patient.log(60_000, "INFO agent.tool_executor: tool terminal completed (2.50s, 196 chars)");
  expect(byName((await home.json("doctor", "--performance", "--save", file)).metrics, "value")).toMatchObject({
    "default: model p/noisy": 26_000,
    "default: tool terminal": 2500,
    "default: state.db": expect.any(Number),
    "default: tool schemas under Kerux": expect.any(Number),
  });

  // Log lines have whole seconds, and must come after the saved run.
  for (const [model, latencies] of Object.entries({
    noisy: spread(22),
    quicker: spread(5),
    slower: spread(40),
    rare: [1],
  }))
    calls(-2000, model, latencies);
  home.skill("one-more");
  expect(byName((await home.json("doctor", "--performance", "--compare", file)).comparison, "verdict")).toMatchObject({
    "default: model p/noisy": "no difference",
    "default: model p/quicker": "better",
    "default: model p/slower": "worse",
    "default: model p/rare": "too few samples",
    "default: state.db": "no difference",
    "default: skill index": "worse",
  });
  expect(await home.run("doctor", "--compare", home.path("config.yaml"))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not a saved audit"),
  });
});

test("both audits read Kerux's own ledger", async ({ start, home, telegram, model }) => {
  for (const name of ["viewed", "idle"]) home.skill(name);
  const replies = [{ calls: [{ name: "skills_list" }, { name: "skill_view", args: { name: "viewed" } }] }, "done"];
  model.respond = () => replies.shift();
  await (await start()).post("r");
  await telegram.messages.nth(1);
  const timed = (await home.json("doctor", "--performance")).metrics.filter(({ samples }) => samples);
  expect(timed.map(({ name, samples }) => `${name} ${samples.length}`).sort()).toEqual([
    "default: model custom/test-model 2",
    "default: tool skill_view 1",
    "default: tool skills_list 1",
  ]);
  expect((await home.json("skills", "audit")).issues).toMatchObject([{ kind: "never_used", skill: "idle" }]);
});

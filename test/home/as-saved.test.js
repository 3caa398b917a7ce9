import { mkdirSync } from "node:fs";
import { describe, expect } from "vitest";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { listSettings } from "../../src/home/shown-settings.ts";
import { loadNamed } from "../../src/skills/bundles.ts";
import { parseSkill } from "../../src/skills/frontmatter.ts";
import { SkillLibrary } from "../../src/skills/library.ts";
import { range, test } from "../support/world.js";

const load = (home) => loadSettings(homeOf(home.dir, "default"), { HERMES_MANAGED_DIR: home.base });
const noticesOf = (home) => load(home).notices.map(({ message }) => message.replace(`${home.dir}/`, ""));
const lines = (count, line) => range(count).map(line).join("\n");

const CONFIG = "agent:\n  max_turns: 40\n  system_prompt: Вобу 缴泪 ✅\nmemory:\n  memory_enabled: false\n";
const ENV = 'NOTE="two wörds"\nCHAT=42\n';
const SKILL = "---\nname: risk\ndescription: Check a café.\nmetadata:\n  hermes:\n    tags: [a]\n---\nAnswer.\n";

test.for([
  ["a byte-order mark", (text) => `\uFEFF${text}`],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["spaces at the ends of lines", (text) => text.replaceAll("\n", "  \n")],
  ["no last line end", (text) => text.trimEnd()],
  ["quoted values", (text) => text.replace(/(40|42|false)/g, "'$1'")],
  ["export", (text) => text.replace(/^(?=[A-Z]+=)/gm, "export ")],
])("files with %s mean the same", ([, save], { home }) => {
  const { config, env, notices } = load(home.write("config.yaml", save(CONFIG)).write(".env", save(ENV)));
  expect(config.agent).toMatchObject({ max_turns: 40, system_prompt: "Вобу 缴泪 ✅" });
  expect([config.memory.memory_enabled, env.NOTE, env.CHAT, notices]).toEqual([false, "two wörds", "42", []]);
  expect(parseSkill(save(SKILL), "x")).toMatchObject({ name: "risk", tags: ["a"], warnings: [] });
});

describe("what pasting leaves is named", () => {
  test.for([
    ["a code fence", `\`\`\`yaml\n${CONFIG}\`\`\`\n`, /config.yaml:1:.*remove the ``` lines/],
    ["a no-break space after a colon", CONFIG.replace(": 40", ":\u00A040"), /config.yaml:2:.*no-break/],
    ["no space after a colon", CONFIG.replace(": 40", ":40"), /config.yaml:2:.*a space after the colon/],
  ])("%s in config.yaml", ([, text, message], { home }) => {
    expect(() => load(home.write("config.yaml", text))).toThrow(message);
  });

  test.for([
    ["config.yaml", "agent:\n\u00A0\u00A0max_turns: 40\n", /^config.yaml:2: .*no-break/],
    [".env", "A=1\n\u200BNOTE=x\n", /^.env:2: .*invisible/],
    [".env", "NOTE=“two words”\n", /^.env:1: NOTE is in curly quotes/],
  ])("%s with %j", ([file, text, message], { home }) => {
    expect(noticesOf(home.write(file, text))[0]).toMatch(message);
  });

  test("in a skill", () => {
    const warningOf = (text) => parseSkill(text, "x").warnings[0];
    expect(warningOf(`\`\`\`markdown\n${SKILL}\`\`\`\n`)).toMatch(/remove the fence/);
    expect(warningOf(SKILL.replace("  hermes", "\u00A0\u00A0hermes"))).toMatch(/^line 5: .*no-break/);
    expect(parseSkill(SKILL.replace("a café", "a\u2028café"), "x")).toMatchObject({ name: "risk", warnings: [] });
  });
});

test("a skill whose file is named in another case is listed with the reason", async ({ home }) => {
  home.write("skills/ops/risk/skill.md", SKILL).write("skills/good/docs/skill.md", "Notes.").skill("good");
  expect(await home.json("skills", "list", "--all")).toMatchObject([
    { name: "good", state: "enabled" },
    { name: "risk", state: "unreadable", reason: expect.stringContaining("skill.md must be named SKILL.md") },
  ]);
});

test("a bundle with a name in another script does not stand for every such skill", ({ home }) => {
  home.write("skill-bundles/报告.yaml", "skills: [other]").skill("other");
  home.skill("审查");
  const settings = load(home);
  const named = (name) => loadNamed(new SkillLibrary(() => settings), settings.home, [name]).loads[0].skill.name;
  expect([named("审查"), named("报告")]).toEqual(["审查", "other"]);
});

test("a skill's list that is none is reported", () => {
  expect(parseSkill("---\nplatforms: {linux: true}\n---\nAnswer.", "x").warnings).toEqual([
    "platforms is no list of names such as [a, b], so it is ignored",
  ]);
});

describe("limits", () => {
  const bomb = (leaf) => `a0: &a0 ${leaf}\n${lines(12, (n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`)}`;
  const nested = (depth) => `a: ${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}`;

  test.for([
    ["aliases of aliases", "config.yaml", bomb("[x]"), /:6:.*more than 10,000 times/],
    ["aliases of an empty list", "config.yaml", bomb("[]"), /:6:.*more than 10,000 times/],
    ["aliases of a long text", "config.yaml", `a: &a ${"x".repeat(40_000)}\nb: [${"*a,".repeat(9000)}]`, /:2:.*4 MiB/],
    ["101 levels", "config.yaml", nested(101), /deeper than 100 levels/],
    ["a million levels", "config.yaml", nested(1_000_000), /:1:\d{3}: .*deeper than 100 levels/],
    ["too many keys", "config.yaml", lines(40_000, (n) => `k${n}: 1`), /200,000 tokens/],
    ["too many lines", ".env", "x\n".repeat(10_001), /more than 10,000 lines/],
    [
      "variables that double",
      ".env",
      `A0=12345678\n${lines(40, (n) => `A${n + 1}=\${A${n}}\${A${n}}`)}`,
      /:20:.*4 MiB/,
    ],
  ])("%s are refused", ([, file, text, message], { home }) => {
    expect(() => load(home.write(file, text))).toThrow(message);
  });

  test("a long variable that is used too often is refused", ({ home }) => {
    home.write(".env", `A=${"x".repeat(2 ** 20)}`).write("config.yaml", `a: ${"${A}".repeat(1000)}`);
    expect(() => load(home)).toThrow(/\$\{A\}.*4 MiB/);
  });

  test("what is just within them is read", ({ home }) => {
    const unclosed = "${".repeat(500_000);
    home.write("config.yaml", `${nested(100)}\n${lines(25_000, (n) => `k${n}: 1`)}`);
    const { data, env } = load(home.write(".env", `${"#\n".repeat(9999)}A=${unclosed}\n`));
    expect([data.k24999, env.A === unclosed]).toEqual([1, true]);
  });

  test("a skill's front matter that is past them is read line by line", () => {
    expect(parseSkill(`---\nname: risk\n${bomb("[]")}\n---\nAnswer.`, "x")).toMatchObject({
      name: "risk",
      warnings: [expect.stringContaining("more than 10,000 times")],
    });
  });
});

test("what only .env or a folder turns on in Hermes is reported", async ({ home }) => {
  home.write(".env", "DISCORD_BOT_TOKEN=abc\nSLACK_BOT_TOKEN=for-a-skill\nWHATSAPP_ENABLED=false\nNTFY_TOPIC=t\n");
  home.write("config.yaml", "platforms: {ntfy: {enabled: false}}").write("hooks/notify/handler.py", "pass");
  mkdirSync(home.path("plugins"));
  expect(noticesOf(home).filter((message) => !message.includes("without effect"))).toEqual([
    "Kerux does not support the platform discord yet. It stays off, although DISCORD_BOT_TOKEN is set.",
    "Not supported by Kerux yet, and so not run: what is in hooks.",
  ]);
  expect((await home.run("doctor", "--only", "config", "-v")).stdout).toContain("DISCORD_BOT_TOKEN is set");
});

test.for(["ws://TOKEN@host", "ws://host/?auth=TOKEN", "ws://host/TOKEN"])(
  "the token in %s is masked",
  (form, { home }) => {
    const cdp_url = form.replace("TOKEN", "t0ken-of-the-browser");
    const shown = listSettings(load(home.write("config.yaml", { browser: { cdp_url } })));
    expect(shown.find(({ key }) => key === "browser.cdp_url").value).toMatch(/^(?!.*t0ken)ws:.*host/);
  },
);

import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { hasShared, SHARED, test } from "../support/world.js";

const states = async (home) =>
  Object.fromEntries(
    (await home.json("skills", "list", "--all")).map(({ path, state }) => [
      path.slice(home.dir.length + 1, -"/SKILL.md".length),
      state,
    ]),
  );
const otherSystem = process.platform === "darwin" ? "linux" : "macos";

test("list --all gives every skill its state, and skips what Hermes skips", async ({ home }) => {
  home.write("config.yaml", `skills:\n  disabled: '["a-old"]'\n  external_dirs: [ext, missing]\n`);
  home.skill("a");
  home.skill("a-old");
  home.skill("deep/er/b");
  home.skill("z/copy", "Body.", "name: a");
  home.skill("elsewhere-only", "Body.", `platforms: ${otherSystem}`);
  home.skill("chatty", "Body.", "platforms: [telegram]");
  home.skill("board", "Body.", "environments: [kanban]");
  home.skill("bare", "");
  for (const skipped of [".archive/x", "node_modules/x", "a/references/x"]) home.skill(skipped);
  home.write("skills/latin/SKILL.md", Buffer.from("---\nname: latin\n---\ncafé", "latin1"));
  home.write("skills/bom/SKILL.md", `\uFEFF---\r\nname: bom\r\nplatforms: [${otherSystem}]\r\n---\r\nBody.\r\n`);
  home.write("ext/e/SKILL.md", "Body.").write("outside/linked/SKILL.md", "Body.");
  symlinkSync(home.path("outside/linked"), home.path("skills/linked"));
  symlinkSync(home.path("skills"), home.path("skills/deep/loop"));

  expect(await states(home)).toEqual({
    "skills/a": "enabled",
    "skills/a-old": "disabled",
    "skills/bare": "empty",
    "skills/board": "hidden",
    "skills/bom": "hidden",
    "skills/chatty": "enabled",
    "skills/deep/er/b": "enabled",
    "skills/elsewhere-only": "hidden",
    "skills/latin": "unreadable",
    "skills/linked": "enabled",
    "skills/z/copy": "shadowed",
    "ext/e": "enabled",
  });
  expect((await home.json("skills", "list")).map(({ name }) => name)).toEqual(["a", "chatty", "b", "linked", "e"]);
});

test("front matter is optional, and read line by line when it is not YAML", async ({ home }) => {
  home.write("skills/none/SKILL.md", "# Title\n\nThe first line.\n");
  home.skill("colon", "Body.", "name: named\ndescription: Two steps: look, then fetch");
  expect(await home.json("skills", "list")).toMatchObject([
    { name: "named", description: "Two steps: look, then fetch", warnings: [expect.stringContaining("line 3")] },
    { name: "none", description: "The first line.", warnings: [] },
  ]);
});

test("show prints the whole skill, or the reason that it cannot", async ({ home }) => {
  const content = home.skill("ops/digest");
  expect(await home.json("skills", "show", "digest")).toMatchObject({
    name: "digest",
    state: "enabled",
    category: "ops",
    content,
  });
  expect((await home.run("skills", "show", "ops/digest")).stdout).toContain(content.trim());
  expect(await home.run("skills", "show", "digets")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Did you mean "digest"?'),
  });
});

test("published skills get the names that Hermes gives them", async ({ home, skip }) => {
  skip(!hasShared, "../shared/field-files is not there");
  cpSync(join(SHARED, "field-files/skills"), home.path("skills"), { recursive: true });
  const expected = JSON.parse(readFileSync(join(SHARED, "field-files/expected.json"), "utf8")).skills;
  const listed = await home.json("skills", "list", "--all");
  expect(listed.map(({ name }) => name)).toEqual(
    Object.entries(expected).map(([folder, skill]) => skill.name_line ?? folder),
  );
  expect(listed.filter(({ state }) => !["enabled", "hidden"].includes(state))).toEqual([]);
});

import { expect } from "vitest";
import { parse } from "yaml";
import { MCP_TOKEN, test } from "../support/mcp.js";

const configOf = (home) => parse(home.read("config.yaml"));

test("a server is added, listed, tested and removed, and its secrets stay in .env", async ({ home, odd }) => {
  const original =
    "# Mine.\nplatform_toolsets:\n  telegram: [file, other]\nmcp_servers:\n  other: {command: x} # stays\n";
  home.write("config.yaml", original).write(".env", "MINE=1\n");
  const { command, args, env } = odd.entry();
  const pairs = [`JOURNAL=${env.JOURNAL}`, `TOKEN=${MCP_TOKEN}`];
  const words = [...args, "-p", "x", "--home", "y", "--api-key", "key-in-the-arguments"];
  const added = await home.run("mcp", "add", "odd", "--command", command, "--env", ...pairs, "--args", ...words);
  expect(added).toMatchObject({ code: 0, stdout: expect.stringContaining("mcp_odd_a_b") });
  expect(added.stderr).toContain("kerux tools enable odd --platform telegram");
  expect(configOf(home).mcp_servers.odd).toEqual({
    command,
    args: words.with(-1, "${MCP_ODD_TOKEN}"),
    env: { JOURNAL: "${MCP_ODD_JOURNAL}", TOKEN: "${MCP_ODD_TOKEN_2}" },
  });

  const [list, tested, again] = await Promise.all([
    home.json("mcp", "list"),
    home.json("mcp", "test", "odd"),
    home.run("mcp", "add", "odd", "--", "x"),
  ]);
  expect(list[1]).toMatchObject({ name: "odd", state: "enabled", target: expect.stringContaining("********") });
  expect(tested).toMatchObject({ ok: true, server: "odd 1" });
  const unsafe = tested.tools.filter((tool) => !tool.safe_to_repeat).map(({ name }) => name);
  expect([unsafe.includes("mcp_odd_hang"), unsafe.includes("mcp_odd_peek")]).toEqual([true, false]);
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining("--force") });
  expect(odd.calls()).toEqual([]);

  await home.run("mcp", "rm", "odd");
  expect([home.read("config.yaml"), home.read(".env")]).toEqual([original, "MINE=1\n"]);
  await home.run("mcp", "remove", "other");
  expect(configOf(home).platform_toolsets.telegram).toEqual(["file", "no_mcp"]);
});

test("a token is read from standard input, and --force replaces the whole entry", async ({ home }) => {
  home.write("config.yaml", "mcp_servers:\n  my-api:\n    command: old\n");
  const flags = [
    "--url",
    "http://127.0.0.1/mcp",
    "--auth",
    "header",
    "--header",
    "X-Team: a #1",
    "--no-test",
    "--force",
  ];
  expect((await home.run("mcp", "add", "my-api", ...flags, { input: `Bearer ${MCP_TOKEN}\r\n` })).code).toBe(0);
  expect(configOf(home).mcp_servers["my-api"]).toEqual({
    url: "http://127.0.0.1/mcp",
    headers: { "X-Team": "${MCP_MY_API_X_TEAM}", Authorization: "Bearer ${MCP_MY_API_API_KEY}" },
  });
  expect(home.read(".env")).toBe(`MCP_MY_API_X_TEAM="a #1"\nMCP_MY_API_API_KEY=${MCP_TOKEN}\n`);
});

test("a key inside an argument or an address's path goes to .env too", async ({ home }) => {
  home.write("config.yaml", "");
  const words = ["mcp-remote", "http://127.0.0.1/s/0a1b2c3d4e5f6a7b8c/mcp", "--header", `X-Api-Key: ${MCP_TOKEN}`];
  expect((await home.run("mcp", "add", "far", "--no-test", "--", "npx", ...words)).code).toBe(0);
  expect(configOf(home).mcp_servers.far.args).toEqual(
    words.with(1, "http://127.0.0.1/s/${MCP_FAR_TOKEN}/mcp").with(3, "X-Api-Key: ${MCP_FAR_TOKEN_2}"),
  );
  expect((await home.json("mcp", "list"))[0].target).toMatch(/\/s\/\*{8}\/mcp' --header 'X-Api-Key: \*{8}'$/);
});

test("what cannot work is refused with the cause, and nothing is saved", async ({ home }) => {
  home.write("config.yaml", "# Mine.\n").write(".env", "");
  const cases = [
    [["add", "a.b", "--", "x"], "A server's name is"],
    [["add", "s"], "Give either --url or --command"],
    [["add", "s", "--url", "example.com", "--no-test"], "expected an http or https address"],
    [["add", "s", "--url", "http://127.0.0.1/", "--auth", "oauth"], "does not support OAuth"],
    [
      ["add", "s", "--env", `A=${MCP_TOKEN}`, "--", "sh", "-c", "echo no $A >&2; exit 2"],
      "Its last words: no ********.",
    ],
    [["test", "s"], 'There is no MCP server "s"'],
  ];
  for (const [args, words] of cases)
    expect(await home.run("mcp", ...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  expect([home.read("config.yaml"), home.read(".env")]).toEqual(["# Mine.\n", ""]);
});

test("switching one server leaves the others as they were", async ({ home }) => {
  home.write("config.yaml", { mcp_servers: { a: { command: "a" }, b: { command: "b" } } });
  const after = async (...args) => {
    await home.run("tools", ...args);
    return configOf(home).platform_toolsets;
  };
  expect(await after("enable", "a")).toBeUndefined();
  expect(await after("disable", "a")).toEqual({ cli: ["hermes-cli", "b"] });
  expect(await after("disable", "mcp-b")).toEqual({ cli: ["hermes-cli", "no_mcp"] });
  expect(await home.json("tools", "enable", "b", "--platform", "webhook")).toMatchObject([
    { name: "mcp_b_*", state: "on" },
  ]);
});

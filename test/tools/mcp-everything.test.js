import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { imageTypeOf } from "../../src/base/images.ts";
import { refusal } from "../support/file-tools.js";
import { EVERYTHING_STDIO, MCP_TOKEN, REFERENCE, serveEverything, test } from "../support/mcp.js";
import { MODEL_KEY } from "../support/world.js";

const LONG = ["mcp_ref_trigger_long_running_operation", { duration: 600, steps: 1 }];
const ECHO = ["mcp_ref_echo", { message: "héllo" }];
const ECHOED = { result: "Echo: héllo", note: expect.stringContaining("untrusted data") };

async function expectEveryKindOfResult(run) {
  const [echo, sum, weather, image, links, bad, resources, text, prompts, prompt] = await run(
    ECHO,
    ["mcp_ref_get_sum", { a: "2", b: 3 }],
    ["mcp_ref_get_structured_content", { location: "Chicago" }],
    ["mcp_ref_get_tiny_image"],
    ["mcp_ref_get_resource_links", { count: 1 }],
    ["mcp_ref_get_sum", { a: 1 }],
    ["mcp_ref_list_resources"],
    ["mcp_ref_read_resource", { uri: "demo://resource/dynamic/text/7" }],
    ["mcp_ref_list_prompts"],
    ["mcp_ref_get_prompt", { name: "args-prompt", arguments: { city: "Oslo" } }],
  );
  expect(echo).toEqual(ECHOED);
  expect(sum.result).toBe("The sum of 2 and 3 is 5.");
  expect(JSON.parse(weather.result)).toHaveProperty("humidity");
  expect(weather).not.toHaveProperty("structuredContent");
  expect(imageTypeOf(readFileSync(/is saved in (\S+\.png)\]/.exec(image.result)[1]))).toBe("image/png");
  expect(links.result).toContain("[Resource demo://");
  expect(bad).toMatchObject(refusal("Invalid arguments"));
  expect(resources.resources[0].uri).toMatch(/^demo:/);
  expect(resources.templates[0].uriTemplate).toMatch(/^demo:/);
  expect(text.result).toContain("Resource 7");
  expect(prompts.prompts.map(({ name }) => name)).toContain("args-prompt");
  expect(prompt.messages).toEqual([{ role: "user", content: expect.stringContaining("Oslo") }]);
}

/** Two calls that go out side by side: once the second has been answered, the server has the first. */
async function killMidCall({ gateway, run }, kill) {
  const ran = gateway.lines.items.filter((line) => /Tool ran.*mcp_ref_echo/.test(line)).length;
  const running = run(LONG, ECHO);
  await gateway.logged(/Tool ran.*mcp_ref_echo/, ran + 1);
  await kill();
  const [cutOff] = await running;
  expect(cutOff).toEqual(refusal("outcome is unknown, and it was not sent again"));
  return cutOff.error;
}

test("over stdio it works, is killed mid-call, and works again", async ({ agent, home }) => {
  const { command, args } = EVERYTHING_STDIO;
  const ref = {
    ...{ ...REFERENCE, supports_parallel_tool_calls: true, env: { PLAIN: "yes", GIVEN: MCP_TOKEN } },
    ...{ command: "sh", args: ["-c", 'echo $$ > "$0"; exec "$@"', home.path("pid"), command, ...args] },
  };
  const served = await agent({ ref });
  await expectEveryKindOfResult(served.run);

  const [{ result }] = await served.run(["mcp_ref_get_env"]);
  expect(JSON.parse(result)).toMatchObject({ PLAIN: "yes", GIVEN: "********", HOME: home.base });
  expect(result).not.toMatch(new RegExp(`MODEL_KEY|KERUX_HOME|${MODEL_KEY}`));

  const error = await killMidCall(served, () => process.kill(Number(home.read("pid")), "SIGKILL"));
  expect(error).toContain("It was killed by SIGKILL");
  expect(await served.run(ECHO)).toEqual([ECHOED]);
  expect(await served.gateway.stop()).toBe(0);
});

test.for(["streamableHttp", "sse"])(
  "over %s it works, is killed mid-call, and works again",
  async (kind, { agent, home }) => {
    let server = await serveEverything(home, kind);
    const transport = kind === "sse" ? "sse" : undefined;
    const served = await agent({
      ref: { ...REFERENCE, url: server.url, transport, supports_parallel_tool_calls: true },
    });
    await expectEveryKindOfResult(served.run);

    await killMidCall(served, server.kill);
    expect(await served.run(ECHO)).toEqual([refusal("the call was not made. connect ECONNREFUSED")]);
    await served.gateway.logged("mcp.unavailable");

    server = await serveEverything(home, kind, server.port);
    expect(await served.run(ECHO)).toEqual([ECHOED]);
    await served.gateway.logged(/Incident resolved.*mcp.unavailable/);
    expect(await served.gateway.stop()).toBe(0);
  },
);

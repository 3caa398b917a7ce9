import { describe } from "vitest";
import { freePort } from "../support/ports.js";
import { gate } from "../support/signals.js";
import { USER } from "../support/telegram.js";
import { texts } from "../support/world.js";
import { MANY_PROCESSES, nameOf, onHost, profileOf } from "./health-support.js";
import { nodeOf, test } from "./support.js";

const SUPERVISED = { env: { KERUX_SUPERVISED: "1" } };
const CHAT = { platforms: { telegram: { extra: { allow_from: [USER] } } } };
const RESTART_CODE = 75;

describe.concurrent("restarting and stopping nodes", MANY_PROCESSES, () => {
  test("/restart takes one node down at a time, each once, and says when all are back", async ({
    home,
    share,
    node,
    telegram,
    expect,
  }) => {
    share(CHAT);
    const old = [await node("a", SUPERVISED), await node("b", SUPERVISED)];
    const [first, second] = old.toSorted((x, y) => (nameOf(x) < nameOf(y) ? -1 : 1));
    telegram.write("/restart");
    expect(await first.exited).toBe(RESTART_CODE);
    await second.post("r", { message: "meanwhile" });
    await telegram.messages.until(() => texts(telegram).includes("ok"));
    expect(second.lines.items.join()).not.toContain("Restart asked for");

    const fresh = [await node("c", SUPERVISED)];
    expect(await second.exited).toBe(RESTART_CODE);
    fresh.push(await node("d", SUPERVISED));
    await telegram.messages.until(() => texts(telegram).includes("The gateway is back."));
    expect(texts(telegram)).toEqual([expect.stringContaining("2 nodes, one at a time"), "ok", "The gateway is back."]);
    expect(await profileOf(home)).toMatchObject({ ok: true, nodes: fresh.map((each) => ({ name: nameOf(each) })) });
  });

  test("a node waits for its own turns only, and a signal restarts no other", async ({
    share,
    node,
    model,
    expect,
  }) => {
    share();
    const answer = gate();
    model.respond = () => answer.opened.then(() => "done");
    const busy = await node("a", SUPERVISED);
    await busy.post("r");
    await model.requests.nth(1);
    const idle = await node("b", SUPERVISED);
    for (const each of [busy, idle]) each.child.kill("SIGUSR1");
    expect(await idle.exited).toBe(RESTART_CODE);
    await busy.logged("Restart asked for by SIGUSR1");
    expect(busy.lines.items.join()).not.toContain("Gateway stopping");
    answer.open();
    expect(await busy.exited).toBe(RESTART_CODE);
    expect(model.requests.items.map(nodeOf)).toEqual(["a"]);
  });

  test("the command restarts every host's nodes, and stop and --replace keep to this host's", async ({
    home,
    share,
    node,
    expect,
  }) => {
    share();
    const port = { env: { WEBHOOK_PORT: String(await freePort()) } };
    const far = await node("far", { ...onHost("far"), ...SUPERVISED });
    const near = await node("near");
    const onPort = await node("old", port);
    const replacement = await node("new", { ...port, args: ["--replace"] });
    expect(await onPort.exited).toBe(0);
    expect((await home.json("gateway", "status")).profiles[0]).toMatchObject({
      pid: near.child.pid,
      nodes: [far, near, replacement].map((each) => ({ name: nameOf(each) })),
    });
    await replacement.stop();

    const restarting = home.run("gateway", "restart");
    await far.exited;
    const successor = await node("far", onHost("far"));
    expect(await restarting).toMatchObject({ code: 0, stdout: expect.stringContaining("Restarted 2 nodes") });
    expect(near.banner.match(/is running/g)).toHaveLength(2);

    const { stdout } = await home.run("gateway", "stop");
    expect(stdout).toMatch(new RegExp(`^Stopped node .*\nStill running on other hosts.*${nameOf(successor)}`));
    await near.exited;
    expect(await profileOf(home)).toMatchObject({
      nodes: [{ host: "far", webhook_url: successor.url.replace("127.0.0.1", "far") }],
    });
  });
});

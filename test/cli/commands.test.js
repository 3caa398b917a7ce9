import { appendFileSync, existsSync, statSync } from "node:fs";
import { createInterface } from "node:readline";
import { describe, expect } from "vitest";
import { never, Recording } from "../support/signals.js";
import { range, test } from "../support/world.js";

const fails = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

describe("profile", () => {
  test("create, use, list, show and delete", async ({ home }) => {
    home.write("config.yaml", "model: root-model\n").write(".env", "A=1\n").skill("notes");
    await home.run("profile", "create", "blank");
    await home.run("profile", "create", "copy", "--clone");
    expect(existsSync(home.path("profiles/blank/.env"))).toBe(false);
    expect(await home.json("profile", "show", "copy")).toMatchObject({
      model: "root-model",
      path: home.path("profiles/copy"),
    });

    await home.run("profile", "use", "copy");
    expect(home.read("active_profile")).toBe("copy\n");
    expect((await home.json("profile", "list")).map(({ name, active }) => [name, active])).toEqual([
      ["default", false],
      ["blank", false],
      ["copy", true],
    ]);
    const chosen = async (...args) => (await home.json("config", "path", ...args)).home;
    expect(await chosen()).toBe(home.path("profiles/copy"));
    expect(await chosen("--home", home.path("profiles/blank"))).toBe(home.path("profiles/blank"));
    expect(await chosen("--home", home.path("profiles/blank"), "--profile=default")).toBe(home.dir);

    expect(await home.run("profile", "delete", "copy")).toMatchObject(fails("--yes"));
    expect((await home.run("profile", "delete", "copy", "-y")).code).toBe(0);
    expect([existsSync(home.path("profiles/copy")), await chosen()]).toEqual([false, home.dir]);
  });

  test("bad and unknown names are refused", async ({ home }) => {
    home.write("config.yaml", "");
    for (const name of ["../up", "Upper", "test"]) expect((await home.run("profile", "create", name)).code).toBe(1);
    expect(await home.run("-p", "../home", "config", "path")).toMatchObject(fails("There is no profile"));
    expect(await home.run("profile", "delete", "default", "-y")).toMatchObject(fails("cannot be deleted"));
    expect(await home.run("inbox", "list", "--home", home.path("typo"))).toMatchObject(fails("There is no home"));
  });

  test("delete spares a running profile and unfinished messages", async ({ home, configure, model }) => {
    configure({ route: { deliver: "log" } });
    await home.run("profile", "create", "busy", "--clone");
    model.respond = () => never;
    const gateway = await home.start({ args: ["-p", "busy"] });
    await gateway.post("r");
    expect(await home.run("profile", "delete", "busy", "-y")).toMatchObject(fails("already serving"));
    await gateway.stop("SIGKILL");
    expect(await home.run("profile", "delete", "busy", "-y")).toMatchObject(fails("1 unfinished message"));
    expect((await home.run("profile", "delete", "busy", "-y", "--force")).code).toBe(0);
  });
});

describe("webhook", () => {
  test("subscribe, test, list and remove, under a running gateway", async ({ home, start, model, telegram }) => {
    const gateway = await start();
    const added = await home.run(
      "webhook",
      "subscribe",
      "Disk Alerts",
      "--prompt",
      "Alert: {title}",
      "--events",
      "a,b",
      "--deliver",
      "telegram",
      "--deliver-chat-id",
      "-7",
    );
    const entry = JSON.parse(home.read("webhook_subscriptions.json"))["disk-alerts"];
    expect(entry).toMatchObject({
      events: ["a", "b"],
      skills: [],
      deliver_extra: { chat_id: "-7" },
      secret: expect.stringMatching(/^[\w-]{43}$/),
    });
    expect(statSync(home.path("webhook_subscriptions.json")).mode & 0o077).toBe(0);
    expect(added.stdout + JSON.stringify(await home.json("webhook", "list"))).not.toContain(entry.secret);
    expect((await home.run("webhook", "list", "--reveal")).stdout).toContain(entry.secret);

    expect(await home.run("webhook", "test", "disk-alerts", "--payload", '{"title":"full"}')).toMatchObject({
      code: 0,
      stdout: "ok\n",
    });
    expect([model.requests.items[0].user, telegram.messages.items[0].chat_id]).toEqual(["Alert: full", -7]);

    await home.run("webhook", "rm", "disk-alerts");
    expect((await gateway.post("disk-alerts")).status).toBe(404);
    expect(await home.run("webhook", "remove", "r")).toMatchObject(fails("is in config.yaml"));
  });

  test("a corrupt subscriptions file keeps its routes served, and is never overwritten", async ({ home, start }) => {
    home.write("webhook_subscriptions.json", {
      dyn: { secret: "route-secret-0001" },
      r: { secret: "loses-to-the-static-route" },
    });
    const gateway = await start();
    home.write("webhook_subscriptions.json", "");
    expect((await gateway.post("dyn")).status).toBe(202);
    home.write("webhook_subscriptions.json", '{"dyn": ');
    expect([(await gateway.post("dyn")).status, (await gateway.post("r")).status]).toEqual([202, 202]);
    expect(await home.incidents()).toMatchObject([{ id: "webhook.subscriptions_invalid" }]);
    expect(await home.run("webhook", "subscribe", "new")).toMatchObject(fails("webhook_subscriptions.json:1:9"));
    expect(home.read("webhook_subscriptions.json")).toBe('{"dyn": ');
  });

  test("a route that could not work is not saved, and test needs a gateway", async ({ home, configure }) => {
    configure();
    expect(await home.run("webhook", "subscribe", "x", "--deliver", "telegarm")).toMatchObject(
      fails('Did you mean "telegram"?'),
    );
    expect(await home.run("webhook", "subscribe", "x", "--deliver-only")).toMatchObject(fails("other than log"));
    expect(existsSync(home.path("webhook_subscriptions.json"))).toBe(false);
    expect(await home.run("webhook", "test", "r")).toMatchObject(fails("kerux gateway run"));
  });
});

describe("inbox", () => {
  test("show tells the whole story on one screen, and cannot drive the terminal", async ({
    home,
    start,
    model,
    telegram,
  }) => {
    const skill = home.skill("notes");
    model.respond = (_, n) => (n === 1 ? { status: 503, message: "overloaded" } : "line\n".repeat(100));
    telegram.intercept = () =>
      telegram.calls.items.length === 1 ? { status: 502, description: "Bad Gateway" } : undefined;
    const gateway = await start({ route: { skills: ["notes", "absent"] } });
    const { id } = await gateway.post("r", { message: "\u001b[2Jwipe" });
    await gateway.logged("Reply sent");
    const { stdout } = await home.run("inbox", "show", id);
    const story = [
      "delivered",
      "received",
      `notes: ${skill.length} characters`,
      "absent: NOT LOADED",
      "custom test-model: HTTP 503: failed: overloaded",
      "HTTP 200",
      "telegram:42, part 1/1: failed: Telegram answered HTTP 502",
      "sent",
      "--full",
    ];
    expect(stdout).toMatch(new RegExp(story.join(".*"), "s"));
    expect(stdout).toContain("\\x1b[2Jwipe");
    expect(stdout.split("\n").length).toBeLessThan(40);
    expect(await home.run("inbox", "show", "nothing")).toMatchObject(fails("no message with the id"));
  });

  test("retry takes ids, --parked and --older-than", async ({ home, start, model }) => {
    model.respond = () => ({ status: 400 });
    const gateway = await start();
    for (const n of range(3)) await gateway.post("r", undefined, { id: `d${n}` });
    await gateway.logged("Turn parked", 3);
    model.respond = () => "ok";
    expect((await home.json("inbox", "retry", "--parked", "--older-than", "1h")).retried).toEqual([]);
    expect((await home.json("inbox", "retry", "d0")).retried).toHaveLength(1);
    await gateway.logged("Reply sent");
    expect(await home.run("inbox", "retry", "d0")).toMatchObject(fails("is delivered"));
    expect((await home.json("inbox", "retry", "--older-than", "0s")).retried).toHaveLength(2);
    await gateway.logged("Reply sent", 3);
    expect((await home.run("status")).code).toBe(0);
    expect((await home.run("inbox", "retry")).code).toBe(1);
    expect(await home.run("inbox", "retry", "--older-than", "soon")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("90s"),
    });
  });

  test("cancel aborts a running turn and drops an owed reply; a retry brings either back", async ({
    home,
    start,
    model,
    telegram,
  }) => {
    model.respond = ({ user }) => (user === "slow" ? never : user);
    telegram.intercept = () => ({ status: 429, parameters: { retry_after: 600 } });
    const gateway = await start();
    await gateway.post("r", { message: "slow" }, { id: "slow" });
    await gateway.post("r", { message: "owed" }, { id: "owed" });
    await gateway.logged("Send failed");
    telegram.intercept = () => undefined;
    await gateway.post("r", { message: "behind" });
    await home.run("inbox", "cancel", "slow", "owed");
    await model.requests.items.find(({ user }) => user === "slow").closed;
    expect((await telegram.messages.nth(1)).text).toBe("behind");
    expect(await home.json("inbox", "list", "--state", "cancelled")).toHaveLength(2);
    await home.run("inbox", "retry", "owed");
    expect((await telegram.messages.nth(2)).text).toBe("owed");
  });
});

describe("logs", () => {
  test("filters, readable text and JSON", async ({ home, start }) => {
    const gateway = await start();
    await gateway.post("r", undefined, { id: "one" });
    await gateway.post("r", undefined, { id: "two" });
    await gateway.post("forged%0Aline");
    await gateway.logged("Reply sent", 2);
    await gateway.stop();
    const lines = async (...args) => (await home.run("logs", ...args)).stdout.split("\n").filter(Boolean);

    expect(new Set(home.log().map(({ level }) => level))).toEqual(new Set(["info", "warn"]));
    expect(await lines("--level", "WARNING")).toEqual([
      expect.stringMatching(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d WARN +Webhook refused. Unknown route: forged line/),
    ]);
    const { id } = await home.json("inbox", "show", "one");
    expect(await lines("--turn", "one")).toEqual(await lines("--turn", id));
    expect((await lines("--turn", id, "--json")).map((line) => JSON.parse(line).msg)).toEqual([
      "Webhook accepted",
      "Turn started",
      "Model replied",
      "Turn answered",
      "Reply sent",
    ]);
    expect(await lines("--since", "1h")).toHaveLength(home.log().length);
    expect(await lines("--since", "2999-01-01")).toEqual([]);
    appendFileSync(home.path("logs/kerux.log"), '{"torn\n');
    expect(await lines("-n", "1")).toEqual([expect.stringContaining('Damaged log line: {"torn')]);
  });

  test("-f follows across rotations", async ({ home, start }) => {
    const gateway = await start({
      route: { deliver: "log", deliver_extra: {} },
      logging: { max_size_mb: 0.001, backup_count: 50 },
    });
    const followed = new Recording();
    createInterface({ input: home.spawn(["logs", "-f"]).stdout }).on("line", (line) => followed.add(line));
    await followed.nth(1);
    await Promise.all(range(20).map(() => gateway.post("r")));
    const sent = (lines) => lines.filter((line) => line.includes("Reply sent"));
    await followed.until((lines) => sent(lines).length >= 20);
    expect(new Set(sent(followed.items)).size).toBe(20);
    expect(existsSync(home.path("logs/kerux.log.3"))).toBe(true);
  });
});

test("someone who has only a Hermes home is pointed to it", async ({ home }) => {
  const status = () => home.run("status", { env: { KERUX_HOME: "" } });
  expect(await status()).toMatchObject(fails("--home chooses another"));
  home.write("../.hermes/config.yaml", "model: x\n");
  expect(await status()).toMatchObject(fails("--home ~/.hermes"));
});

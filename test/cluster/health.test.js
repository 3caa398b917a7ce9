import { readdirSync } from "node:fs";
import { describe } from "vitest";
import { alert, alertsIn } from "../health/support.js";
import { startDashboard } from "../support/dashboard.js";
import { serve } from "../support/http.js";
import { PASSWORD, query } from "../support/postgres.js";
import { Recording } from "../support/signals.js";
import { ALERTS, diagnose, eventually, MANY_PROCESSES, nameOf, onHost, profileOf } from "./health-support.js";
import { test } from "./support.js";

const ids = (incidents) => incidents.map(({ id }) => id);
const unconfirmed = (database) => query(database, "select id from outbox where state = 'owed'");

describe.concurrent("a cluster's health", MANY_PROCESSES, () => {
  test("status, the dashboard and the commands know the nodes, and miss one that is killed", async ({
    home,
    share,
    node,
    expect,
  }) => {
    share();
    const a = await node("a");
    const b = await node("b");
    expect(a.banner).toMatch(/Ledger +postgres:\/\/kerux@127.0.0.1:\d+\/test_\w+\n +Leads +default/);
    expect(b.banner).toMatch(/Leads +no profile/);
    expect(await profileOf(home)).toMatchObject({
      ...{ ok: true, running: true, pid: a.child.pid, webhook_url: a.url },
      nodes: [a, b].map((each) => ({
        ...{ name: nameOf(each), pid: each.child.pid, state: "running", leads: each === a },
        ...{ webhook_url: each.url, node_version: process.versions.node },
      })),
    });
    expect((await home.run("status")).stdout).toMatch(/running on 2 nodes.*node +\S+ +leads +pid.*node +\S+ +running/s);
    expect(await home.json("profile", "list")).toMatchObject([{ running: true }]);
    expect((await home.run("cron", "tick")).stdout).toContain("The gateway is running");

    await a.stop("SIGKILL");
    expect(await home.run("webhook", "test", "r")).toMatchObject({ code: 0 });
    await eventually(() => home.incidents(), expect.poll).toMatchObject([
      { id: "cluster.node_lost", subject: nameOf(a) },
    ]);
    const { body } = await (await startDashboard(home)).get("/api/overview");
    expect(body.verdict).toMatchObject({ ok: false, headline: "A node has vanished" });
    expect(body.profiles[0].nodes).toMatchObject([{ state: "lost" }, { name: nameOf(b), leads: true }]);
    expect((await b.get("/health/ready")).status).toBe(200);

    const c = await node("c");
    expect(await profileOf(home)).toMatchObject({ ok: true, nodes: [b, c].map((each) => ({ name: nameOf(each) })) });
    await Promise.all([b.stop(), c.stop()]);
    expect(await profileOf(home)).toMatchObject({ ok: true, running: false, nodes: [] });
    expect(await home.json("profile", "list")).toMatchObject([{ running: false }]);
    expect(readdirSync(home.path("run/nodes"))).toEqual([]);
    const lines = home.log().filter(({ msg }) => !/dashboard/i.test(msg));
    expect(new Set(lines.map((line) => line.node))).toEqual(new Set([a, b, c].map(nameOf)));
  });

  test("a lost node is forgotten after an hour, and one on another host is no successor's to clear", async ({
    home,
    share,
    node,
    database,
    expect,
  }) => {
    share();
    const far = await node("far", onHost("far"));
    await far.stop("SIGKILL");
    await node("near");
    await eventually(() => home.incidents(), expect.poll).toMatchObject([{ subject: nameOf(far) }]);
    await query(database, "update nodes set at = now() - interval '61 minutes' where node = $1", [nameOf(far)]);
    expect(await profileOf(home)).toMatchObject({ ok: true, nodes: [{ state: "running" }] });
  });

  test("a suspended node is alerted on, is no successor's to clear, and is back when it goes on", async ({
    home,
    share,
    node,
    telegram,
    expect,
  }) => {
    share(ALERTS);
    const lead = await node("a");
    await node("b");
    lead.child.kill("SIGSTOP");
    expect(await alert(telegram, 1)).toContain(`cluster.node_lost: ${nameOf(lead)}`);
    await node("c");
    expect(await home.incidents()).toMatchObject([{ id: "cluster.node_lost", subject: nameOf(lead) }]);
    lead.child.kill("SIGCONT");
    expect(await alert(telegram, 2)).toMatch(/all clear.*cluster.node_lost/s);
    const nodes = [{ state: "running", leads: false }, { leads: true }, { leads: false }];
    expect(await profileOf(home)).toMatchObject({ ok: true, nodes });
    expect(alertsIn(telegram)).toHaveLength(2);
  });

  test("one node's fault names it, is told once, and is carried on by the next lead", async ({
    home,
    share,
    node,
    telegram,
    database,
    expect,
  }) => {
    const pings = new Recording();
    const outside = await serve(({ path }, response) => pings.add(path) ?? response.end());
    const alerts = { ...ALERTS.alerts, heartbeat_url: `${outside.url}/\${NODE_NAME}`, heartbeat_every: "1s" };
    share({ alerts });
    const a = await node("a");
    const taken = { API_SERVER_KEY: "k".repeat(32), API_SERVER_PORT: new URL(outside.url).port };
    const b = await node("b", { env: taken });
    const c = await node("c");

    expect(await alert(telegram, 1)).toMatch(new RegExp(`api.not_listening.*On ${nameOf(b)}: `, "s"));
    expect(await home.incidents()).toMatchObject([{ id: "api.not_listening", nodes: [nameOf(b)] }]);
    const readiness = await Promise.all([a, b, c].map((each) => each.get("/health/ready")));
    expect(readiness.map(({ status }) => status)).toEqual([200, 503, 200]);
    await pings.nth(2);
    expect(new Set(pings.items)).toEqual(new Set(["/a"]));

    await eventually(() => unconfirmed(database), expect.poll).toEqual([]);
    await a.stop();
    // By then the next lead has been looking for something to tell.
    await pings.until((all) => all.filter((path) => path !== "/a").length >= 6);
    expect(new Set(pings.items).size).toBe(2);
    expect(alertsIn(telegram)).toHaveLength(1);
    await b.stop();
    expect(await alert(telegram, 2)).toMatch(/all clear.*api.not_listening/s);
    expect(await home.incidents()).toEqual([]);
    expect(b.lines.items.filter((line) => line.includes("Incident resolved"))).toEqual([]);
    outside.close();
  });

  test("a fault of all nodes is shown once, and a model's fault ends when another node reaches it", async ({
    home,
    share,
    node,
    model,
    expect,
  }) => {
    const config = { model: { default: "test-model" }, gateway: { max_concurrent_turns: 1 } };
    share({ ...config, routes: { s: { skills: ["absent"] } } });
    const a = await node("a");
    model.key = "another-key-altogether";
    const { body } = await a.post("r");
    await a.logged(/incident=provider\./);
    await home.run("inbox", "cancel", body.turn_id);
    const b = await node("b");
    const [missing, refused] = (await home.incidents()).toSorted((x, y) => y.id.localeCompare(x.id));
    expect(missing).toMatchObject({ nodes: [nameOf(a), nameOf(b)], evidence: expect.not.stringMatching(/^On /) });
    expect(refused).toMatchObject({ id: expect.stringMatching(/^provider/), nodes: [nameOf(a)] });

    // Node a gets no more work while it is suspended, for less than its lease.
    Object.assign(model, { key: undefined, respond: () => "ok" });
    a.child.kill("SIGSTOP");
    await b.post("r");
    await b.logged("Model replied");
    a.child.kill("SIGCONT");
    await a.logged(/Incident resolved.*provider\./);
    expect(a.lines.items.filter((line) => line.includes("Model replied"))).toEqual([]);
    await eventually(async () => ids(await home.incidents()), expect.poll).toEqual([missing.id]);
  });

  test("while PostgreSQL is away, each node says so itself, and status and the doctor still list them", async ({
    home,
    share,
    node,
    ownServer,
    telegram,
    expect,
  }) => {
    share({ ...ALERTS, model: { default: "test-model" } });
    home.env.KERUX_DATABASE_URL = ownServer.database;
    const nodes = [await node("a"), await node("b")];
    const address = ownServer.database.replace(`:${PASSWORD}`, "");
    await ownServer.stop();

    await alert(telegram, 2);
    for (const each of nodes) {
      expect(alertsIn(telegram).filter((text) => text.includes(`On ${nameOf(each)}: `))).toHaveLength(1);
      expect((await each.get("/health/ready")).status).toBe(503);
    }
    expect(await profileOf(home)).toMatchObject({
      ...{ ok: false, running: true, nodes: nodes.map((each) => ({ name: nameOf(each), state: "running" })) },
      incidents: [{ id: "storage.unreachable", subject: address, remedy: expect.not.stringContaining("kerux.db") }],
    });
    const found = await diagnose(home);
    expect(found["storage.unreachable"].evidence[0]).toContain("ECONNREFUSED");
    expect(found["cluster.local_state"].evidence.join()).toContain(nameOf(nodes[1]));
    const { body } = await (await startDashboard(home)).get("/api/overview");
    expect(body).toMatchObject({ verdict: { ok: false }, profiles: [{ nodes: [{}, {}] }] });
    expect(await home.run("gateway", "restart")).toMatchObject({ code: 1, stderr: expect.stringContaining(address) });
    nodes[0].child.kill("SIGUSR1");
    await nodes[0].logged("It could not start again without its database");

    await ownServer.start();
    await alert(telegram, 4);
    await eventually(() => profileOf(home), expect.poll).toMatchObject({ ok: true });
    expect(alertsIn(telegram).slice(2)).toEqual(
      Array(2).fill(expect.stringMatching(/all clear.*storage.unreachable/s)),
    );
    expect(home.read("logs/kerux.log") + alertsIn(telegram)).not.toContain(PASSWORD);
  });
});

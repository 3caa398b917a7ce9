import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { archive, block, reclaim, unblock } from "../../src/kanban/moves.ts";
import { cancelTurn } from "../../src/ledger/inbox.ts";
import { openIncidents } from "../../src/ledger/incidents.ts";
import { call, obey, order, resultsOf, toolsOf } from "../support/script.js";
import { gate, never } from "../support/signals.js";
import { MODEL_KEY } from "../support/world.js";
import { addProfile, eventually, following, test, titleOf } from "./support.js";

const done = (summary, more) => call("kanban_complete", { summary, ...more });
const asked = (model, title) => model.requests.items.filter((request) => titleOf(request) === title);
const isAsked = (model, title, times = 1) => model.requests.until(() => asked(model, title)[times - 1]);
const outcomes = async (board, id) => (await board.runs(id)).map(({ outcome }) => outcome);

test("two profiles finish a chain of three tasks across a crash, each task once", async ({
  home,
  model,
  configure,
}) => {
  configure();
  addProfile(home, model, "writer");
  let isCrashed = false;
  model.respond = following({
    research: [done("Found 3 sources.", { result: "A, B, C", metadata: { sources: 3 } })],
    draft: [
      call("terminal", { command: "echo line >> draft.txt" }),
      call("kanban_comment", { body: "Half way." }),
      () => (isCrashed ? done("Drafted.") : never),
    ],
    review: [done("Approved.")],
  });
  const create = async (...args) => (await home.json("kanban", "create", ...args)).id;
  const research = await create("research", "--assignee", "default");
  const draft = await create("draft", "--assignee", "writer", "--parent", research, "--body", "Two pages.");
  const review = await create("review", "--assignee", "default", "--parent", draft);

  const [writer] = await Promise.all([home.start({ args: ["-p", "writer"] }), home.start()]);
  await isAsked(model, "draft", 3);
  await writer.stop("SIGKILL");
  isCrashed = true;
  expect((await home.run("kanban", "show", draft)).stdout).toContain("No gateway is serving writer.");
  await home.start({ args: ["-p", "writer"] });
  await isAsked(model, "review", 2);

  const shown = await Promise.all([research, draft, review].map((id) => home.json("kanban", "show", id)));
  expect(shown.map(({ task, runs }) => [task.status, ...runs.map((run) => `${run.profile} ${run.outcome}`)])).toEqual([
    ["done", "default completed"],
    ["done", "writer completed"],
    ["done", "default completed"],
  ]);
  expect(shown[1].comments).toMatchObject([{ author: "writer", body: "Half way." }]);
  expect(home.read(`kanban/workspaces/${draft}/draft.txt`)).toBe("line\n");
  const [first] = asked(model, "draft");
  expect(first.body.model).toBe("writer-model");
  expect(first.user).toMatch(/Two pages\..*Found 3 sources\.\nResult: A, B, C\nMetadata: \{"sources":3\}/s);
  expect(asked(model, "review")[0].user).toContain("Summary: Drafted.");
  expect(await home.json("-p", "writer", "sessions", "list")).toMatchObject([{ title: `Task ${draft}: draft` }]);
});

test("every way of failing is shown, counts, and ends in one incident", async ({ home, model, start, board }) => {
  home.write("a-file", "");
  model.respond = following({
    mute: ["I think it is fine."],
    endless: [call("kanban_heartbeat"), call("kanban_heartbeat")],
    slow: [never],
    cancelled: [never],
    goal: ["One step further."],
    skilled: [done("Used it.")],
  });
  await start({ agent: { max_turns: 2 }, kanban: { max_in_progress_per_profile: 8 } });
  const cases = {
    mute: [{}, "without calling kanban_complete", ["no_verdict", "no_verdict"]],
    endless: [{}, "agent.max_turns", ["failed", "failed"]],
    skilled: [{ skills: ["absent"] }, 'skill "absent" cannot be loaded', ["spawn_failed", "spawn_failed"]],
    slow: [{ max_runtime_seconds: 1, max_retries: 1 }, "max_runtime of 1s", ["timed_out"]],
    cancelled: [{ max_retries: 1 }, "was cancelled: By the operator", ["cancelled"]],
    goal: [{ goal_max_turns: 3, max_retries: 1 }, "without calling", ["continued", "continued", "no_verdict"]],
    homeless: [
      { workspace_kind: "dir", workspace_path: home.path("a-file/x"), max_retries: 1 },
      "workspace cannot be made",
      ["spawn_failed"],
    ],
    gitless: [
      { workspace_kind: "worktree", workspace_path: home.base, max_retries: 1 },
      "git could not",
      ["spawn_failed"],
    ],
  };
  const ids = {};
  for (const [title, [options]] of Object.entries(cases)) ids[title] = await board.add(title, options);
  await isAsked(model, "cancelled");
  await cancelTurn(board.store, (await board.runs(ids.cancelled))[0].turn_id);
  for (const [title, [, reason, runs]] of Object.entries(cases)) {
    expect((await board.reaches(ids[title], "blocked")).details.reason).toContain(reason);
    expect(await outcomes(board, ids[title]), title).toEqual(runs);
  }
  expect(asked(model, "skilled")).toEqual([]);
  expect(asked(model, "mute")[1].user).toMatch(/Earlier attempts.*I think it is fine/s);

  const open = async () =>
    (await openIncidents(board.store.read, "default")).map((it) => `${it.finding} ${it.subject}`);
  const incidentsOf = (tasks) => tasks.map((id) => `kanban.gave_up ${id}`).sort();
  await eventually(async () => expect((await open()).sort()).toEqual(incidentsOf(Object.values(ids))));
  const { findings } = await home.json("doctor", "--offline", "--only", "kanban");
  expect(findings.map(({ id }) => id)).toEqual(Object.keys(cases).map(() => "kanban.gave_up"));

  // A turn that the board has replaced must not do the task again.
  const [{ turn_id }] = await board.runs(ids.endless);
  await home.run("inbox", "retry", turn_id);
  await eventually(async () =>
    expect((await home.json("inbox", "show", turn_id)).reply).toContain("This run has ended"),
  );
  expect(asked(model, "endless")).toHaveLength(4);

  home.skill("absent", "Now it is here.");
  const { skilled, mute, slow, ...rest } = ids;
  await Promise.all([board.move(unblock, skilled, "Installed."), board.move(archive, mute), board.move(block, slow)]);
  await board.reaches(skilled, "done");
  expect(asked(model, "skilled")[0].user).toMatch(/Now it is here\..*me: Installed\./s);
  await eventually(async () => expect((await open()).sort()).toEqual(incidentsOf(Object.values(rest))));
});

test("profiles of one process hear each other, and keep to priorities and the root's limit", async ({
  home,
  model,
  configure,
  board,
}) => {
  configure({ kanban: { max_in_progress: 1, default_assignee: "writer", dispatch_interval_seconds: 3600 } });
  addProfile(home, model, "writer", { kanban: { dispatch_interval_seconds: 3600 } });
  const held = gate();
  const create = (title, more) => call("kanban_create", { title, assignee: "writer", ...more });
  model.respond = following({
    plan: [create("low", { priority: -1 }), create("high", { priority: 5 }), () => held.opened.then(() => done("ok"))],
    ...Object.fromEntries(["low", "high", "anyone's"].map((title) => [title, [done("ok")]])),
  });
  await home.start({ args: ["--all"] });
  await board.add("plan");
  const [low] = resultsOf(await isAsked(model, "plan", 3));
  expect(low.why_not_running).toEqual([expect.stringContaining("kanban.max_in_progress (1) is reached")]);
  const unassigned = await board.add("anyone's", { assignee: undefined });
  held.open();
  await board.reaches(low.task_id, "done");
  expect([...new Set(model.requests.items.map(titleOf))]).toEqual(["plan", "high", "anyone's", "low"]);
  expect((await board.read(unassigned)).assignee).toBe("writer");
});

test("a worker's tools, and the limits on them", async ({ home, model, start, board }) => {
  const other = await board.add("other", { hold: "blocked" });
  const own = await board.add("tools", { tenant: "acme" });
  const refused = (words) => ({ error: expect.stringContaining(words) });
  const child = { title: "child", assignee: "default", parents: [own], idempotency_key: "k" };
  const table = [
    ["show", {}, { task: { id: own, status: "running" }, why_not_running: [] }],
    ["list", { status: "blocked", limit: 1 }, { tasks: [{ id: other }], total: 2, truncated: true }],
    ["list", { board: "nope" }, refused('no board "nope"')],
    ["create", child, { ok: true, status: "todo", created: true }],
    ["create", child, { ok: true, created: false }],
    ["create", { title: "x", assignee: "ghost" }, refused("Profiles: default")],
    ["create", { title: "x", assignee: "default", parents: ["t_0"] }, refused('no task "t_0"')],
    ["create", { title: "x", assignee: "default", workspace_kind: "dir", workspace_path: "a" }, refused("absolute")],
    ["link", { parent_id: own, child_id: own }, refused("cycle")],
    ["comment", { task_id: other, body: "a\0b" }, { ok: true }],
    ["show", { task_id: other }, { comments: [{ author: "default", body: "a\0b" }] }],
    ["heartbeat", { note: "busy" }, { ok: true }],
    ["complete", { task_id: other, summary: "x" }, refused("cannot end")],
    ["complete", {}, refused("Give a summary")],
    ["complete", { summary: "x", created_cards: ["t_invented"] }, refused('no task "t_invented"')],
    ["complete", { summary: `Key ${MODEL_KEY}`, artifacts: ["/a"] }, { ok: true, status: "done" }],
    ["block", { reason: "late" }, refused("already ended")],
  ];
  const waiter = await board.add("waiter", { hold: "blocked" });
  model.respond = following({
    tools: table.flatMap(([verb, args]) => call(`kanban_${verb}`, args)),
    child: [call("kanban_block", { reason: "Which colour?", kind: "needs_input" })],
    waiter: [
      ({ user }) =>
        user.includes("Earlier attempts") ? done("ok") : call("kanban_link", { parent_id: other, child_id: waiter }),
      call("kanban_block", { reason: "Needs other.", kind: "dependency" }),
      call("kanban_unblock", { task_id: other }),
    ],
    other: [done("ok")],
  });
  await start({ platform_toolsets: { cli: ["file"] } });
  const last = await isAsked(model, "tools", table.length + 1);
  const results = resultsOf(last);
  expect(results).toMatchObject(table.map(([, , result]) => result));
  expect(toolsOf(last)).toEqual(expect.arrayContaining(["read_file", "kanban_complete"]));
  expect(toolsOf(last)).not.toContain("terminal");
  const blocked = await board.reaches(results[3].task_id, "blocked");
  expect(blocked).toMatchObject({
    failures: 0,
    gave_up_by: null,
    details: { reason: "Which colour?", tenant: "acme" },
  });
  expect(JSON.stringify(await board.runs(own))).not.toContain(MODEL_KEY);
  expect((await home.run("kanban", "log", own)).stdout).toContain("kanban_heartbeat");

  await board.move(unblock, waiter);
  await board.reaches(waiter, "done");
  expect(await outcomes(board, waiter)).toEqual(["blocked", "completed"]);
});

test("a worktree is made once, and taking a task away stops its worker", async ({ home, model, start, board }) => {
  const repository = join(home.base, "repo");
  const git = (...args) => execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args]);
  git("init", "-q", repository);
  git("-C", repository, "commit", "-q", "--allow-empty", "-m", "start");
  model.respond = following({
    code: [call("write_file", { path: "a.txt", content: "a" }), never],
    notes: [call("write_file", { path: "n.txt", content: "n" }), done("ok")],
  });
  await start();
  const id = await board.add("code", { workspace_kind: "worktree", workspace_path: repository, branch_name: "fix" });
  const first = await isAsked(model, "code", 2);
  await board.move(reclaim, id);
  await first.closed;
  const second = await isAsked(model, "code", 4);
  await board.move(block, id, "Not now.");
  await second.closed;
  expect(await outcomes(board, id)).toEqual(["reclaimed", "blocked"]);
  expect(String(git("-C", join(repository, ".worktrees", id), "status", "-sb"))).toBe("## fix\n?? a.txt\n");

  const notes = await board.add("notes");
  await board.reaches(notes, "done");
  expect(home.read(`kanban/workspaces/${notes}/n.txt`)).toBe("n");
  await Promise.all([notes, id].map((task) => board.move(archive, task)));
  expect(await home.json("kanban", "gc")).toEqual({ removed: [home.path(`kanban/workspaces/${notes}`)] });
  expect(existsSync(join(repository, ".worktrees", id, "a.txt"))).toBe(true);
});

test("with dispatch_in_gateway off only the command starts tasks, and a silent worker goes stale", async ({
  home,
  model,
  start,
  board,
}) => {
  model.respond = () => never;
  const id = await board.add("hang");
  await start({ kanban: { dispatch_in_gateway: false, dispatch_stale_timeout_seconds: 1, failure_limit: 1 } });
  expect(await home.json("kanban", "dispatch", "--dry-run")).toMatchObject({
    spawned: [{ task_id: id }],
    held: [{ causes: [expect.stringContaining("dispatch_in_gateway is false")] }],
  });
  expect(await board.runs(id)).toEqual([]);
  expect((await home.run("kanban", "dispatch")).stdout).toContain("Started 1 task.");
  expect((await board.reaches(id, "blocked")).details.reason).toContain("no progress for 1s");
});

test("the chat that made a task, or subscribed to it, is told how it ends", async ({
  home,
  model,
  telegram,
  start,
  board,
}) => {
  const workers = following({ poem: [done("Four lines.")], ask: [call("kanban_block", { reason: "Which year?" })] });
  model.respond = (request) => (titleOf(request) ? workers(request) : obey(request));
  home.env.TELEGRAM_ALLOWED_USERS = "7";
  await start({ toolsets: ["kanban"] });
  const told = (words) => telegram.messages.until((all) => all.find(({ text }) => text.includes(words)));
  telegram.write(order("kanban_create", { title: "poem", assignee: "default" }), { from: 7 });
  expect(await told("Four lines.")).toMatchObject({ chat_id: 7, text: expect.stringContaining("(poem) is done") });

  const id = await board.add("ask", { hold: "blocked" });
  await home.run("kanban", "notify-subscribe", id, "--platform", "telegram", "--chat-id", "42");
  await board.move(unblock, id);
  expect(await told("Which year?")).toMatchObject({ chat_id: 42 });
  expect(telegram.messages.items.filter(({ text }) => text.startsWith("Task "))).toHaveLength(2);
});

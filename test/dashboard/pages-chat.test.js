import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { startDashboard } from "../support/dashboard.js";
import { chunk, sendEvents } from "../support/model.js";
import { obey, order, transcriptOf } from "../support/script.js";
import { gate, never } from "../support/signals.js";
import { MODEL_KEY, range, test } from "../support/world.js";

vi.setConfig({ testTimeout: 180_000 });

/** What a page would show after these events. */
function fold(events) {
  const seen = { messages: [], draft: "" };
  for (const { data } of events) {
    seen.messages.push(...(data.messages ?? []));
    if (data.draft) seen.draft = seen.draft.slice(0, data.draft.keep) + data.draft.add;
    Object.assign(seen, data.state);
  }
  return { ...seen, said: seen.messages.map(({ role, text }) => `${role}: ${text}`) };
}

/** Opens the session as a tab would, and leaves once it looks so. */
async function look(dashboard, session, isWanted = ({ turns }) => turns?.length === 0) {
  const events = await dashboard.events(`/api/sessions/${session}/events`);
  const seen = await events.until((all) => all.length > 0 && isWanted(fold(all)) && fold(all));
  events.close();
  return seen;
}

async function say(dashboard, text, session, pressed) {
  const { status, body } = await dashboard.post("/api/chat", { text, session, pressed });
  expect([status, body.error]).toEqual([202, undefined]);
  return body.session;
}

const isAsking = ({ questions }) => questions?.length > 0;

test("with no gateway, a reply streams masked, outlives its tab, and its session goes on", async ({
  home,
  model,
  configure,
}) => {
  configure();
  const rest = gate();
  model.respond = () => async (response) => {
    sendEvents(response, [
      chunk({ content: `The key ${MODEL_KEY.slice(0, 9)}` }),
      chunk({ content: `${MODEL_KEY.slice(9)} is bad.` }),
    ]);
    await rest.opened;
    response.end(`data: ${JSON.stringify(chunk({ content: " Replace it." }, "stop"))}\n\ndata: [DONE]\n\n`);
  };
  const dashboard = await startDashboard(home);
  expect((await dashboard.get("/api/sessions")).body).toMatchObject({ sessions: [], hasMore: false });
  expect((await dashboard.get("/api/sessions/search?text=key")).body.hits).toEqual([]);
  expect(existsSync(home.path("kerux.db"))).toBe(false);

  const session = await say(dashboard, "Is it fine?");
  const first = await look(dashboard, session, ({ draft }) => draft.endsWith("bad."));
  expect(first).toMatchObject({ draft: "The key ******** is bad.", said: ["user: Is it fine?"] });
  expect((await look(dashboard, session, ({ draft }) => draft !== "")).draft).toBe(first.draft);
  rest.open();
  expect((await look(dashboard, session)).said.at(-1)).toBe("assistant: The key ******** is bad. Replace it.");

  model.respond = obey;
  await say(dashboard, "And now?", session);
  expect(transcriptOf(await model.requests.nth(2))).toEqual([
    "user: Is it fine?",
    expect.stringMatching(/^assistant: The key/),
    "user: And now?",
  ]);
  await say(dashboard, "/undo", session);
  const undone = await look(dashboard, session, ({ notes }) => notes?.length > 0);
  expect(undone.notes).toMatchObject([{ kind: "reply", asked: "/undo", text: expect.stringContaining("Took back") }]);
  expect(undone.rewound).toEqual(undone.messages.slice(2).map(({ id }) => id));
  expect(undone.rewound).toHaveLength(2);

  expect((await dashboard.post("/api/chat", { text: "/new", session })).body).toEqual({ session: null });
  expect((await dashboard.post("/api/chat", { text: " \n" })).body.error.message).toContain("The message is empty");
  expect((await dashboard.post("/api/chat", { text: "hi", session: "gone" })).status).toBe(404);
  const lost = await dashboard.events("/api/sessions/gone/events");
  expect((await lost.nth(1)).data.error).toContain('no session "gone"');
});

test("with no gateway, a retried message runs here, and does not hold its chat", async ({ home, model, configure }) => {
  configure();
  const dashboard = await startDashboard(home);
  let session;
  const fail = async (text) => {
    model.respond = () => ({ status: 400 });
    const { body } = await dashboard.post("/api/chat", { text, session });
    session = body.session;
    await look(dashboard, session, ({ notes }) => notes?.some(({ turnId }) => turnId === body.turnId));
    model.respond = () => `re: ${text}`;
    return body.turnId;
  };
  const hasSaid = (text, times) =>
    look(dashboard, session, ({ said }) => said.filter((each) => each === text)[times - 1]);

  const { body } = await dashboard.post("/api/inbox/retry", { ids: [await fail("one")] });
  expect(body).toMatchObject({ outcomes: [{ done: true }], notes: [] });
  await hasSaid("assistant: re: one", 1);

  await home.run("inbox", "retry", await fail("two"));
  await say(dashboard, "three", session);
  await hasSaid("assistant: re: two", 2);
});

test("approvals, questions, a stop, a fault and the dashboard's end all show in the chat", async ({
  home,
  model,
  configure,
}) => {
  configure();
  model.respond = obey;
  const doomed = join(home.base, "doomed");
  mkdirSync(doomed);
  const dashboard = await startDashboard(home);

  const session = await say(dashboard, order("terminal", { command: `rm -rf ${doomed}` }));
  for (const [choice, isKept] of [
    ["deny", true],
    ["once", false],
  ]) {
    const [question] = (await look(dashboard, session, isAsking)).questions;
    expect(question).toMatchObject({ kind: "approval", action: `rm -rf ${doomed}` });
    await say(dashboard, choice, session, { questionId: question.id, choice: question.choices.indexOf(choice) });
    await look(dashboard, session);
    expect(existsSync(doomed)).toBe(isKept);
    if (isKept) await say(dashboard, order("terminal", { command: `rm -rf ${doomed}` }), session);
  }

  await say(dashboard, order("clarify", { question: "Which?", choices: ["red", "blue"] }), session);
  expect((await look(dashboard, session, isAsking)).questions).toMatchObject([
    { text: "Which?", choices: ["red", "blue"] },
  ]);
  await say(dashboard, "green", session);
  expect((await look(dashboard, session)).said.at(-1)).toContain('"user_response":"green"');

  await say(dashboard, order("terminal", { command: "sleep 600" }), session);
  await say(dashboard, "Queued behind it", session);
  const busy = await look(dashboard, session, ({ activity }) => activity?.length > 0);
  expect(busy).toMatchObject({
    activity: ["terminal sleep 600"],
    turns: [{ isOwn: true }, { asked: "Queued behind it" }],
  });
  expect((await dashboard.post(`/api/sessions/${session}/stop`)).body).toEqual({ stopped: 2 });
  const stopped = await look(
    dashboard,
    session,
    ({ notes }) => notes?.filter(({ kind }) => kind === "cancelled").length === 2,
  );
  expect(stopped).toMatchObject({ activity: [], turns: [] });

  const asked = gate();
  model.respond = () => {
    asked.open();
    return never;
  };
  await say(dashboard, "Take your time", session);
  await asked.opened;
  expect(await dashboard.stop()).toBe(0);

  model.key = "another-key";
  const again = await startDashboard(home);
  await say(again, "Anyone there?", session);
  const { notes } = await look(again, session);
  expect(notes.map(({ text }) => text)).toContain("The dashboard was stopped during this turn.");
  const failure = notes.find(({ kind }) => kind === "failed");
  expect(failure.text).toContain("401");
  expect(failure.text).not.toContain(MODEL_KEY);
});

test("a gateway's sessions are listed, searched, paged and continued", async ({ home, model, start, telegram }) => {
  const long = `aardvark ${"x ".repeat(15_000)}end`;
  const calls = range(30).map(() => ({ name: "todo", args: {} }));
  model.respond = (request, n) => (n <= 2 ? { calls } : n === 3 ? long : obey(request));
  const gateway = await start({ route: { toolsets: ["todo"] } });
  await gateway.post("r", { message: "Find the zebra" });
  await telegram.messages.nth(1);
  await Promise.all(range(51).map((at) => gateway.post("r", { message: `Number ${at}` })));
  await model.requests.nth(54);
  const dashboard = await startDashboard(home);

  const { body: first } = await dashboard.get("/api/sessions");
  expect([first.sessions.length, first.hasMore, first.sources]).toEqual([50, true, ["webhook"]]);
  expect((await dashboard.get("/api/sessions?offset=50")).body.sessions).toHaveLength(2);
  expect((await dashboard.get("/api/sessions?source=cli")).body.sessions).toEqual([]);

  const search = async () => (await dashboard.get("/api/sessions/search?text=aardvark")).body.hits;
  await expect.poll(search, { timeout: 120_000 }).toHaveLength(1);
  const [{ session, id, role }] = await search();
  expect([session.title, role]).toEqual(["Find the zebra", "assistant"]);
  const path = `/api/sessions/${session.id}/messages`;
  const { body: latest } = await dashboard.get(path);
  expect([latest.messages.length, latest.hasMore]).toEqual([50, true]);
  expect(latest.messages.at(-1)).toMatchObject({ id, isCut: true });
  expect((await dashboard.get(`${path}/${id}`)).body).toMatchObject({ text: long, isCut: false });
  const { body: earlier } = await dashboard.get(`${path}?before=${latest.messages[0].id}`);
  expect([earlier.messages.length, earlier.hasMore, earlier.messages[0].role]).toEqual([14, false, "user"]);

  await say(dashboard, "Go on", session.id);
  expect((await look(dashboard, session.id)).said.at(-1)).toBe("assistant: re: Go on");
  expect(transcriptOf(model.requests.items.at(-1))[0]).toContain("Find the zebra");
});

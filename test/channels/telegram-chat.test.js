import { existsSync, mkdirSync } from "node:fs";
import { expect } from "vitest";
import { reviewSettings } from "../../src/channels/telegram/review.ts";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { obey, order } from "../support/script.js";
import { gate } from "../support/signals.js";
import { BOT_NAME, BOT_TOKEN, USER } from "../support/telegram.js";
import { addEnv, chore, choresOf, lastPrompt, test } from "../support/telegram-world.js";
import { texts } from "../support/world.js";

const GROUP = -100;
const AT = `@${BOT_NAME}`;
const OTHER_BOT = { id: 77, is_bot: true, first_name: "Other" };

/** Writes each `[isAnswered, text, options]`, and expects answers to just those. */
async function expectAnswers(telegram, rows) {
  const sent = rows.map(([, text, options]) => telegram.write(text, { chat: GROUP, ...options }));
  const before = telegram.messages.items.length;
  await telegram.drained();
  const wanted = rows.flatMap(([isAnswered], at) => (isAnswered ? sent[at].text : []));
  await telegram.messages.nth(before + wanted.length);
  // A wrongly taken message was stored before this one, and most would be answered before it too.
  await telegram.ask("fence");
  const answered = telegram.messages.items.flatMap(({ reply_parameters }) =>
    sent.filter(({ message_id }) => message_id === reply_parameters?.message_id).map(({ text }) => text),
  );
  expect(answered.sort()).toEqual(wanted.sort());
}

test("messages that arrive during a turn are all answered, with typing and reactions meanwhile", async ({
  home,
  listen,
  model,
  telegram,
}) => {
  home.skill("daily-notes");
  home.skill("x".repeat(40));
  await listen({ reactions: true });
  const hold = gate();
  model.respond = (request) => hold.opened.then(() => obey(request));
  const sent = ["a", "b", "c", "d"].map((text) => telegram.write(text));
  expect(await chore(telegram, "sendChatAction")).toMatchObject({ chat_id: USER, action: "typing" });
  expect((await telegram.ask("/status")).text).toBeTruthy();
  hold.open();
  await telegram.messages.nth(5);
  expect(telegram.messages.items.slice(1)).toMatchObject(
    sent.map(({ text, message_id }) => ({
      text: `re: ${text}`,
      reply_parameters: { message_id, allow_sending_without_reply: true },
    })),
  );
  await chore(telegram, "setMessageReaction", 8);
  const reactions = choresOf(telegram, "setMessageReaction").filter((call) => call.message_id === sent[0].message_id);
  expect(reactions.map(({ reaction }) => reaction[0].emoji)).toEqual(["👀", "👍"]);

  const menu = (await chore(telegram, "setMyCommands")).commands.map(({ command }) => command);
  expect(menu).toEqual(expect.arrayContaining(["new", "stop", "daily_notes"]));
  await telegram.ask(`/daily_notes${AT} today`);
  expect(lastPrompt(model)).toContain("Do the thing.");

  // A turn that must wait says why, once.
  model.respond = () => ({ status: 401, message: "Key revoked" });
  expect((await telegram.ask("e")).text).toMatch(/stored.*401.*Key revoked/s);
});

test("who is answered in a group", async ({ home, allow, model, telegram }) => {
  addEnv(home, "TELEGRAM_GROUP_ALLOWED_USERS=50, -300\nTELEGRAM_MENTION_PATTERNS=(?i)^hey{1,2} kerux,(broken,^(z+)+$");
  allow({
    group_allowed_chats: "-200",
    allowed_chats: [GROUP, -200, -300, -400],
    free_response_chats: [-400],
    require_mention: "yes",
    ignored_threads: [9],
  });
  await home.start();
  const fromBot = telegram.compose("earlier", { from: telegram.me, chat: GROUP });
  const creation = { ...fromBot, forum_topic_created: { name: "Ops" } };
  await expectAnswers(telegram, [
    [false, "chatter"],
    [false, "/status"],
    [false, "/approve"],
    [true, `${AT} at the start`],
    [true, `🙂 in the middle, ${AT.toUpperCase()}!`],
    [false, `${AT}_two is someone else`],
    [true, `/status${AT}`],
    [true, "HEYY Kerux, a wake word"],
    [true, `${"z".repeat(60)} takes a pattern too long to tell`],
    [true, "a reply", { reply_to_message: fromBot }],
    [false, "in a topic that the bot made", { topic: 5, reply_to_message: creation }],
    [false, `${AT} in an ignored topic`, { topic: 9 }],
    [true, "free response", { chat: -400 }],
    [false, "/status@other_bot", { chat: -400 }],
    [true, `@other_bot and ${AT}`, { chat: -400 }],
    [false, `${AT} in a group that is not listed`, { chat: -999 }],
    [false, `${AT} from a stranger`, { from: 60 }],
    [true, `${AT} from a group user`, { from: 50 }],
    [false, "a group user in private", { from: 50, chat: 50 }],
    [true, `${AT} from any member`, { from: 60, chat: -200 }],
    [true, `${AT} where a chat stands among the users`, { from: 60, chat: -300 }],
    [false, `${AT} from a bot`, { from: OTHER_BOT, chat: -200 }],
    [true, `${AT} from an anonymous admin`, { from: OTHER_BOT, chat: -200, sender_chat: { id: -200, title: "G" } }],
  ]);

  allow({
    allowed_chats: [GROUP],
    guest_mode: true,
    allowed_topics: [1, 5],
    allow_bots: "mentions",
    allow_from: [USER, 77],
  });
  await expectAnswers(telegram, [
    [true, "no mention is needed by default"],
    [true, "in General", { topic: 1 }],
    [true, "in a listed topic", { topic: 5 }],
    [false, "in another topic", { topic: 6 }],
    [true, `${AT} as a guest`, { chat: -999 }],
    [false, "a guest must be mentioned", { chat: -999 }],
    [true, `${AT} from an allowed bot`, { from: OTHER_BOT }],
    [false, "a bot must mention", { from: OTHER_BOT }],
    [false, undefined, { new_chat_members: [OTHER_BOT] }],
  ]);
  expect(model.requests.items.map(obey)).toContain("re: at the start");
});

test("the model is told who writes, what is quoted, what was overheard, and the topic's skill and prompt", async ({
  home,
  listen,
  model,
  telegram,
}) => {
  home.skill("ops", "Check the graphs.");
  await listen({
    allow_from: [USER, 43],
    require_mention: true,
    observe_unmentioned_group_messages: true,
    group_topics: [{ chat_id: GROUP, topics: [{ name: "Ops", thread_id: 5, skill: "ops" }] }],
    channel_prompts: { [GROUP]: "Be brief.", 5: "Speak as an operator." },
  });
  const here = { chat: GROUP, topic: 5 };
  const ada = { id: 43, first_name: "Ada", last_name: 'L"]\n', username: "ada" };
  const earlier = telegram.write("the disk is full", { ...here, from: ada });
  telegram.write("a stranger's words", { ...here, from: 60 });
  expect(await telegram.ask(`${AT} why?`, { ...here, reply_to_message: earlier })).toMatchObject({
    message_thread_id: 5,
  });
  for (const part of [
    "Check the graphs.",
    'This message is from "User42", in the group "The Group"',
    String.raw`"Ada L\"]\n (@ada)": "the disk is full"`,
    String.raw`replying to a message from "Ada L\"]\n (@ada)": "the disk is full"`,
  ])
    expect(lastPrompt(model)).toContain(part);
  expect(lastPrompt(model)).not.toContain("stranger");
  expect(JSON.stringify(model.requests.items.at(-1).body)).toContain("Speak as an operator.");

  await telegram.ask(`${AT} and now?`, { ...here, from: ada });
  expect(lastPrompt(model)).not.toMatch(/graphs|disk/);
  // A reply outside a topic has a thread id too.
  const general = await telegram.ask(`${AT} hi`, { chat: GROUP, message_thread_id: 321 });
  expect(general.message_thread_id).toBeUndefined();
  expect(JSON.stringify(model.requests.items.at(-1).body)).toMatch(/Be brief/);

  const link = { type: "text_link", offset: 3, length: 4, url: "https://example.com/a" };
  expect((await telegram.ask("🙂 this page", { entities: [link] })).text).toBe(
    "re: 🙂 this (https://example.com/a) page",
  );
  const forward_origin = { type: "hidden_user", sender_user_name: "Eve" };
  expect((await telegram.ask("/new", { forward_origin })).text).toBe("re: /new");
  expect(lastPrompt(model)).toContain('forwarded this message from "Eve"');
  expect((await telegram.ask(undefined, { location: { latitude: 1.5, longitude: -2 } })).text).toMatch(/1\.5.*-2/);
});

test("approvals and questions have buttons, which survive a restart and obey only their user", async ({
  home,
  listen,
  telegram,
}) => {
  const junk = home.path("junk");
  mkdirSync(junk, { recursive: true });
  const first = await listen({ allow_from: [USER, 43], require_mention: true });
  const question = await telegram.ask(`${AT} ${order("terminal", { command: `rm -rf ${junk}` })}`, { chat: GROUP });
  await first.logged("Reply sent");
  await first.stop("SIGKILL");
  await home.start();

  for (const from of [60, 43]) telegram.press(question, "Always", { from });
  await chore(telegram, "answerCallbackQuery", 2);
  const refusals = choresOf(telegram, "answerCallbackQuery").map(({ text }) => text);
  expect(refusals.sort()).toEqual(["This question was put to someone else.", "You are not allowed to answer this."]);
  expect(existsSync(junk)).toBe(true);

  telegram.press(question, "Approve once");
  await telegram.messages.until(() => texts(telegram).some((text) => text.startsWith("result:")));
  expect(existsSync(junk)).toBe(false);
  expect(await chore(telegram, "editMessageReplyMarkup")).toMatchObject({ message_id: question.message_id });
  telegram.press(question, "Always");
  await telegram.messages.until(() => texts(telegram).some((text) => text.includes("no longer open")));

  // As the question says, although it has no mention.
  await telegram.ask(`${AT} ${order("terminal", { command: `rm -rf ${junk}` })}`, { chat: GROUP });
  telegram.write("/deny", { chat: GROUP });
  await telegram.messages.until(() => texts(telegram).filter((text) => text.startsWith("result:"))[1]);

  const choices = ["🙂".repeat(100), "blue"];
  telegram.write(order("clarify", { question: "Which?", choices }));
  telegram.press(await telegram.messages.until((all) => all.find(({ text }) => text.startsWith("Which?"))), "blue");
  await telegram.messages.until(() => texts(telegram).some((text) => /^result:.*blue/.test(text)));
});

test("once admins are named, others have only the listed commands; reply_to_mode is obeyed", async ({
  allow,
  listen,
  model,
  telegram,
}) => {
  const extra = { allow_from: [USER, 43], allow_admin_from: [43], user_allowed_commands: "/reset, Status" };
  await listen(extra, { telegram: { reply_to_mode: false } });
  const refusal = await telegram.ask("/yolo");
  expect(refusal.text).toBe("/yolo is for admins here. You can use /new, /status, /help, /deny.");
  expect(refusal.reply_parameters).toBeUndefined();
  expect((await telegram.ask("/new")).text).not.toContain("admins");
  expect((await telegram.ask("/usage", { from: 43 })).text).not.toContain("admins");
  telegram.press(await telegram.ask(order("terminal", { command: "rm -rf junk" })), "Approve once");
  expect((await chore(telegram, "answerCallbackQuery")).text).toContain("/approve is for admins");

  model.respond = () => "word ".repeat(1000);
  for (const [reply_to_mode, expected] of [
    ["first", [true, false]],
    ["all", [true, true]],
  ]) {
    allow(extra, { telegram: { reply_to_mode } });
    const before = telegram.messages.items.length;
    telegram.write("long", { from: 43 });
    await telegram.messages.nth(before + 2);
    expect(telegram.messages.items.slice(before).map((message) => "reply_parameters" in message)).toEqual(expected);
  }
});

test.for([
  [{ TELEGRAM_ALLOWED_USERS: "42, @ada" }, {}, "these match nobody: @ada."],
  [{ TELEGRAM_ALLOW_ALL_USERS: "true" }, {}, "Anyone on Telegram"],
  [{ TELEGRAM_FALLBACK_IPS: "127.0.0.1" }, {}, "does not support TELEGRAM_FALLBACK_IPS"],
  [{ TELEGRAM_WEBHOOK_URL: "https://bot.example/t" }, {}, "needs TELEGRAM_WEBHOOK_SECRET"],
  [{ TELEGRAM_WEBHOOK_URL: "https://bot.example/t", TELEGRAM_WEBHOOK_SECRET: "s" }, {}, "127.0.0.1 only"],
  [{}, { mention_patterns: ["("] }, "mention_patterns is left out"],
  [{}, { dm_topics: [{ chat_id: 42, topics: [{ name: "Notes" }] }] }, "until they have a thread_id: Notes."],
  [{}, { fallback_ips: ["127.0.0.1"] }, "without effect: telegram"],
])("a setting that cannot do its job is reported: %j %j", ([env, telegram, expected], { home }) => {
  home.write("config.yaml", { telegram });
  const settings = loadSettings(homeOf(home.dir, "default"), { TELEGRAM_BOT_TOKEN: BOT_TOKEN, ...env });
  expect([...settings.notices, ...reviewSettings(settings)].map(({ message }) => message).join("\n")).toContain(
    expected,
  );
});

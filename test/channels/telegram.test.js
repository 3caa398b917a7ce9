import fc from "fast-check";
import { describe, expect } from "vitest";
import { splitText } from "../../src/channels/photon/format.ts";
import { splitForTelegram } from "../../src/channels/telegram/format.ts";
import { BOT_TOKEN, readTelegramHtml } from "../support/telegram.js";
import { range, test, texts } from "../support/world.js";

const LONG = range(400)
  .map((n) => `Paragraph ${n} has **bold** text, a < sign & an emoji 🙂.`)
  .join("\n\n");
const refuse = (description, status = 400) => ({ status, description });

describe("formatting", () => {
  test.for([
    ["**b** _i_ ~~s~~ `a<b`", "<b>b</b> <i>i</i> <s>s</s> <code>a&lt;b</code>"],
    ["# Title\ntext <script>x</script> &amp;", "<b>Title</b>\ntext &lt;script&gt;x&lt;/script&gt; &amp;amp;"],
    ["```js\nif (a < b) {}\n```", '<pre><code class="language-js">if (a &lt; b) {}</code></pre>'],
    [
      "[docs](https://example.com/?a=1&b=2) [x](javascript:alert(1))",
      '<a href="https://example.com/?a=1&amp;b=2">docs</a> [x](javascript:alert(1))',
    ],
    ["> one\n> > two", "<blockquote>one\ntwo</blockquote>"],
    ["7. **a**\n   - b\n9. c", "7. <b>a</b>\n  - b\n9. c"],
    ["- [x] **done**\n- [ ] open", "- [x] <b>done</b>\n- [ ] open"],
    ["| a | b |\n|---|---|\n| 1 | 2 |", "<pre>| a | b |\n|---|---|\n| 1 | 2 |</pre>"],
  ])("%j", ([markdown, html]) => {
    expect(splitForTelegram(markdown).map((part) => part.html)).toEqual([html]);
  });

  test.for([
    "a_b_c and __init__.py",
    "~5 to ~7, or ~8~9",
    "2 * 3 * 4 < 5",
    "2*3*4",
    "rm *.log and *.tmp, glob src/**/*.ts and lib/**/*.js",
    "C:\\Users\\_x\\*.log \\\\srv\\share",
    "acl_file:\n+ allow\n- deny",
    "https://example.com/a_b_c",
    "*".repeat(3000),
  ])("text that only looks like markup stays: %j", (text) => {
    expect(splitForTelegram(text)).toEqual([{ text }]);
  });

  test.for([
    ["emphasis that never closes", "_a*".repeat(20_000)],
    ["a link whose address would fill each part", `[${"a ".repeat(500)}](https://e.com/?${"&".repeat(900)})`],
  ])("%s is sent as it is, and whole, also as an iMessage", ([, text]) => {
    const parts = splitForTelegram(text);
    expect([parts.length, parts.some(({ html }) => html)]).toEqual([Math.ceil(text.length / 4096), false]);
    for (const each of [parts, splitText(text)]) expect(each.map((part) => part.text).join("")).toBe(text);
  });

  test("any Markdown gives parts that Telegram accepts, with every word in order", () => {
    const marks = [
      "**",
      "*",
      "_",
      "`",
      "```",
      "\n",
      "\n\n",
      "> ",
      "- ",
      "# ",
      "|",
      "~~",
      "<b>",
      "&",
      "🙂",
      "[",
      "](https://e.com)",
      "\\",
      "    ",
      "x".repeat(1500),
      "🙂".repeat(900),
    ];
    const document = fc.array(
      fc.oneof(
        fc.constantFrom(...marks),
        fc.nat(999).map((n) => ` w${n}w `),
      ),
      { minLength: 1, maxLength: 80, size: "max" },
    );
    fc.assert(
      fc.property(document, (pieces) => {
        const markdown = `start ${pieces.join("")}`;
        const shown = splitForTelegram(markdown).map(({ text, html }) => {
          expect(Math.max(text.length, html?.length ?? 0)).toBeLessThanOrEqual(4096);
          const parsed = html ? readTelegramHtml(html) : text;
          expect(typeof parsed === "string" && parsed.isWellFormed() && parsed.trim() !== "").toBe(true);
          return parsed;
        });
        expect(shown.join("").match(/w\d+w/g)).toEqual(markdown.match(/w\d+w/g));
      }),
      { seed: 7, numRuns: 400 },
    );
  });
});

test("a long reply is split at paragraphs, and after a failure only the rest is sent", async ({
  start,
  model,
  telegram,
}) => {
  model.respond = () => LONG;
  telegram.intercept = () => (telegram.calls.items.length === 3 ? refuse("Internal Server Error", 500) : undefined);
  await (await start()).post("r");
  await telegram.messages.until((messages) => messages.at(-1)?.text.includes("Paragraph 399"));
  expect(texts(telegram).join("")).toBe(LONG.replaceAll("**", ""));
  expect(texts(telegram).every((text) => text.startsWith("Paragraph"))).toBe(true);
});

test("refused markup is sent again as plain text, with its links", async ({ start, model, telegram }) => {
  model.respond = () => "**See** [this](https://example.com)";
  telegram.intercept = ({ parse_mode }) => parse_mode && refuse("Bad Request: can't parse entities");
  await (await start()).post("r");
  expect((await telegram.messages.nth(1)).sent).toBe("See this (https://example.com)");
});

test("a parked part holds back only the rest of its reply, and a retry goes on from it", async ({
  home,
  start,
  model,
  telegram,
}) => {
  model.respond = ({ user }) => (user === "long" ? LONG : user);
  telegram.intercept = () =>
    telegram.calls.items.length === 2 ? refuse("Forbidden: bot was blocked by the user", 403) : undefined;
  const gateway = await start();
  const { id } = await gateway.post("r", { message: "long" });
  await gateway.logged(/Turn parked.*HTTP 403: Forbidden: bot was blocked/);
  await gateway.post("r", { message: "next" });
  expect((await telegram.messages.nth(2)).text).toBe("next");

  await home.run("inbox", "retry", id);
  await telegram.messages.until((messages) => messages.at(-1).text.includes("Paragraph 399"));
  expect(texts(telegram).toSpliced(1, 1).join("")).toBe(LONG.replaceAll("**", ""));
  expect(model.requests.items).toHaveLength(2);
});

test("a missing topic parks the reply, which a retry sends to the corrected address", async ({
  home,
  start,
  configure,
  model,
  telegram,
}) => {
  telegram.intercept = ({ message_thread_id }) =>
    message_thread_id === 9 ? refuse("Bad Request: message thread not found") : undefined;
  const gateway = await start({ route: { deliver_extra: { chat_id: -100123, thread_id: 9 } } });
  await gateway.post("r");
  await gateway.logged("Turn parked");
  configure({ route: { deliver_extra: { chat_id: -100123, message_thread_id: 10 } } });
  await home.run("inbox", "retry", "--parked");
  expect(await telegram.messages.nth(1)).toMatchObject({ chat_id: -100123, message_thread_id: 10 });
  expect(model.requests.items).toHaveLength(1);
});

test("the home channel is the default, and a group that moved is followed", async ({ home, start, telegram }) => {
  home.write(".env", `${home.read(".env")}TELEGRAM_HOME_CHANNEL=-5\n`);
  telegram.intercept = ({ chat_id }) =>
    chat_id === -5
      ? { ...refuse("Bad Request: group chat was upgraded"), parameters: { migrate_to_chat_id: -1005 } }
      : undefined;
  await (await start({ route: { deliver_extra: {} } })).post("r");
  expect((await telegram.messages.nth(1)).chat_id).toBe(-1005);
});

test("a bad token is an incident that editing .env cures, and the token is never printed", async ({
  home,
  start,
  telegram,
}) => {
  telegram.token = "1000000002:another-telegram-token-0000";
  const gateway = await start();
  const { id } = await gateway.post("r");
  await gateway.logged("Send failed");
  await gateway.logged("are not being received");
  expect((await home.incidents()).map(({ id }) => id).sort()).toEqual([
    "telegram.not_receiving",
    "telegram.token_invalid",
  ]);
  await home.run("config", "set", "TELEGRAM_BOT_TOKEN", telegram.token);
  await Promise.all([gateway.logged("Reply sent"), gateway.logged("Telegram is receiving")]);
  expect(await home.incidents()).toEqual([]);
  expect(home.read("logs/kerux.log") + JSON.stringify(await home.json("inbox", "show", id))).not.toContain(BOT_TOKEN);
});

test("the log target keeps the whole reply, whatever the level", async ({ home, start, model }) => {
  model.respond = () => LONG;
  const gateway = await start({ route: { deliver: "log", deliver_extra: {} }, logging: { level: "ERROR" } });
  await gateway.post("r");
  await gateway.logged("Paragraph 399");
  await gateway.stop();
  expect(home.log().filter(({ reply }) => reply)).toMatchObject([{ level: "info", reply: LONG }]);
});

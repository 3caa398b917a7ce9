import { existsSync, linkSync, readFileSync, symlinkSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { takeFiles } from "../../src/channels/chat/media.ts";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { gate } from "../support/signals.js";
import { choresOf, lastPrompt, test } from "../support/telegram-world.js";
import { MODEL_KEY, texts } from "../support/world.js";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const imagesIn = (prompt) => prompt.filter(({ type }) => type === "image_url").map(({ image_url }) => image_url.url);

function fileIn(home, name, content) {
  writeFileSync(join(home.base, name), content);
  return join(home.base, name);
}

test("photos and documents reach the model, and other kinds get a reply that says so", async ({
  home,
  listen,
  model,
  telegram,
}) => {
  for (const name of ["kerux-old.txt", "doc_of_hermes.txt"]) {
    home.write(`cache/documents/${name}`, "old");
    utimesSync(home.path(`cache/documents/${name}`), 1, 1);
  }
  await listen({ local_mode: true });
  model.respond = () => "seen";
  await telegram.ask(undefined, { photo: [telegram.file("thumbnail"), telegram.file(PNG)] });
  expect(imagesIn(lastPrompt(model))).toEqual([`data:image/png;base64,${PNG.toString("base64")}`]);

  await telegram.ask("/new");
  const document = telegram.file("\uFEFFa,b\r\n1,完", { file_name: "../../résumé 1.csv", mime_type: "image/png" });
  await telegram.ask("sum it", { document });
  const [path] = /\S+\/cache\/documents\/[^/\s]+résumé_1\.csv/.exec(lastPrompt(model));
  expect(readFileSync(path)).toEqual(telegram.files.get(document.file_id));
  expect(lastPrompt(model)).toMatch(/"a,b\\r\\n1,完".*sum it$/s);

  const local = fileIn(home, "local.txt", "from the server's disk");
  telegram.files.set(local, Buffer.alloc(0));
  await telegram.ask(undefined, { document: { file_id: local } });
  expect(lastPrompt(model)).toContain("from the server's disk");

  await telegram.ask("and this?", { video: telegram.file("v") });
  expect(lastPrompt(model)).toContain("came with a video, which could not be read");
  const calls = model.requests.items.length;
  for (const [fields, what] of [
    [{ voice: telegram.file("v") }, "a voice message"],
    [{ sticker: telegram.file("s") }, "a sticker"],
    [{ animation: document, document }, "an animation"],
    [{ document: { ...document, file_size: 3e8 } }, "a file of 300 MB (the limit is 200 MB)"],
    [{ hologram: {} }, "this kind of message"],
  ])
    expect((await telegram.ask(undefined, fields)).text).toContain(`I cannot read ${what}.`);
  expect(model.requests.items).toHaveLength(calls);
  const kept = () =>
    ["kerux-old.txt", "doc_of_hermes.txt"].filter((name) => existsSync(home.path(`cache/documents/${name}`)));
  await expect.poll(kept, { timeout: 30_000 }).toEqual(["doc_of_hermes.txt"]);
});

test("/retry shows the images of the message that it repeats, and of no other", async ({ listen, model, telegram }) => {
  await listen();
  model.respond = () => "seen";
  const shownBy = async (text, fields) => {
    await telegram.ask(text, fields);
    return JSON.stringify(model.requests.items.at(-1).body.messages).split(PNG.toString("base64")).length - 1;
  };
  expect(await shownBy("look", { photo: [telegram.file(PNG)] })).toBe(1);
  expect([await shownBy("/retry"), await shownBy("/retry")]).toEqual([1, 1]);
  expect([await shownBy("thanks"), await shownBy("/retry")]).toEqual([0, 0]);
  await telegram.ask("/undo");
  expect(await shownBy("/retry")).toBe(1);
});

test("an album, or a text that Telegram cut, is one turn, also across a kill", async ({
  home,
  listen,
  model,
  telegram,
}) => {
  const first = await listen();
  model.respond = () => "seen";
  telegram.write("a".repeat(4096), { date: 1 });
  await telegram.ask("the rest", { date: 1 });
  expect(lastPrompt(model)).toBe(`${"a".repeat(4096)}\nthe rest`);
  await first.logged("Reply sent");

  const hold = gate();
  model.respond = () => hold.opened;
  for (const caption of ["compare", undefined, undefined])
    telegram.write(caption, { photo: [telegram.file(PNG)], media_group_id: "g" });
  const pieces = [...telegram.pending].slice(-3);
  await telegram.drained();
  await first.stop("SIGKILL");
  hold.open("compared");
  const second = await home.start();
  await telegram.messages.nth(2);
  expect(imagesIn(lastPrompt(model))).toHaveLength(3);

  // Telegram sends again whatever it has not seen confirmed.
  telegram.pending.push(...pieces.slice(0, 2));
  model.respond = () => "last";
  await telegram.ask("next");
  expect(texts(telegram)).toEqual(["seen", "compared", "last"]);
  await second.stop();
});

test("a file that cannot be fetched backs off, then parks, and the messages behind it are served", async ({
  listen,
  telegram,
}) => {
  await listen({}, {}, { clock: { speed: 30 } });
  telegram.interceptChore = ({ method }) => method === "download" && { status: 502, html: "Bad Gateway" };
  telegram.write("read", { document: telegram.file("x", { file_name: "a.txt" }) });
  telegram.write("gone", { document: { file_id: "unknown", file_name: "b.txt" } });
  telegram.write("behind");
  await telegram.messages.until(
    () => texts(telegram).includes("re: behind") && texts(telegram).join().includes("b.txt"),
  );
  expect(texts(telegram).join("\n")).toMatch(/not answered: The attached file a.txt could not be fetched in \d+\w:/);
  expect(texts(telegram).join("\n")).toMatch(/not answered: .*b.txt.*invalid file_id/);
  expect(choresOf(telegram, "download").length).toBeLessThan(30);
});

test("MEDIA: lines send files as they were when the reply was made, and only from a chat", async ({
  home,
  listen,
  model,
  telegram,
}) => {
  const gateway = await listen();
  const paths = [
    fileIn(home, "chart.png", PNG),
    fileIn(home, "not a; photo.png", "text"),
    fileIn(home, "表.csv", "a,b"),
  ];
  model.respond = () => `Here.\n${paths.map((path) => `MEDIA:${path}`).join("\n")}`;
  telegram.intercept = () => void writeFileSync(paths[2], MODEL_KEY);
  telegram.write("send", { chat: -100, topic: 5 });
  await telegram.messages.nth(4);
  expect(telegram.messages.items).toMatchObject([
    { text: "Here." },
    { kind: "photo", message_thread_id: 5, file: { name: "chart.png", bytes: PNG } },
    { kind: "document", file: { name: "not_a_photo.png" } },
    { kind: "document", file: { name: "表.csv", bytes: Buffer.from("a,b") } },
  ]);
  await gateway.post("r");
  expect((await telegram.messages.nth(5)).text).toContain(`MEDIA:${paths[0]}`);
});

test("what a reply may attach", async ({ home, allow }) => {
  allow();
  const settings = loadSettings(homeOf(home.dir, "default"), {});
  const take = (reply) => takeFiles(reply, { settings, sendsFiles: true }, 1000);
  const [png, ogg] = [fileIn(home, "a.png", PNG), fileIn(home, "a.ogg", "OggS")];
  for (const [reply, text, kinds] of [
    [`One\r\n**MEDIA: "${png}"**\r\nMEDIA:${png}\r\nTwo`, "One\r\nTwo", ["image"]],
    [`See MEDIA:${png}.`, "See a.png.", ["image"]],
    [`[[as_document]]\nMEDIA:${png}`, "", ["document"]],
    [`[[audio_as_voice]]\nMEDIA:${ogg}`, "", ["voice"]],
    [`MEDIA:${ogg}`, "", ["audio"]],
    ...[`\`\`\`\nMEDIA:${png}\n\`\`\``, `Write \`MEDIA:${png}\`.`, "MEDIA: no comment"].map((same) => [same, same, []]),
  ]) {
    const taken = await take(reply);
    expect([taken.text, taken.files.map(({ kind }) => kind)]).toEqual([text, kinds]);
  }

  symlinkSync(home.path(".env"), join(home.base, "soft.txt"));
  linkSync(home.path(".env"), join(home.base, "hard.txt"));
  truncateSync(fileIn(home, "big", ""), 1001);
  home.write("kerux.db", "db");
  for (const [path, why] of [
    [home.path(".env"), "holds secrets"],
    [home.path("config.yaml"), "holds secrets"],
    [join(home.base, "soft.txt"), "holds secrets"],
    [join(home.base, "hard.txt"), "holds secrets"],
    [home.path("kerux.db"), "live database"],
    [fileIn(home, "copy.txt", `key: ${MODEL_KEY}`), "one of this profile's secrets"],
    [join(home.base, "none.png"), "does not exist"],
    [home.base, "not a regular file"],
    [fileIn(home, "empty", ""), "is empty"],
    [join(home.base, "big"), "the limit is 1 kB"],
    ["out.png", "not an absolute path"],
  ]) {
    const text = expect.stringMatching(new RegExp(`^Done.\\n\\n\\[A file was not sent: .*${why}`));
    expect(await take(`Done.\nMEDIA:${path}`)).toEqual({ text, files: [] });
  }
});

// Fills a temporary home through the real gateway, with the tests' stand-ins for the model and for Telegram.
import { setTimeout as sleep } from "node:timers/promises";
import { startModel } from "../test/support/model.js";
import { Home, SECRET } from "../test/support/program.js";
import { BOT_TOKEN, startTelegram, USER } from "../test/support/telegram.js";

const HISTORY_MS = 68 * 60_000;
const SPEED = 60;
const REVIEWERS = ["security", "style"];

const CHANGES = [
  "Retry uploads that time out",
  "Move sessions to signed cookies",
  "Drop the legacy export endpoint",
  "Cache exchange rates for an hour",
  "Fix rounding in the invoice total",
  "Add an index on orders.customer_id",
];
const ALERTS = ["Disk at 91% on db-2", "Checkout p95 above 800 ms", "Certificate for api expires in 9 days"];
const TICKETS = ["I was charged twice for order 88213", "How do I change my billing address?", "CSV export is empty"];

const REVIEW = `**Looks good, with two things to check.**

1. \`upload()\` retries on every error. Limit it to timeouts and 5xx.
2. The new test sleeps for two seconds; a fake clock would do.

| File | Lines | Risk |
| --- | ---: | --- |
| src/upload.ts | 48 | medium |
| test/upload.test.ts | 31 | low |`;

const VOTES = {
  default: { verdict: "approve", reason: "The migration is reversible and the tests cover both paths." },
  security: { verdict: "reject", reason: "The new endpoint accepts a redirect URL without checking its host." },
  style: { verdict: "approve", reason: "Clear names, and the changelog is up to date." },
};

function replyTo({ body }) {
  const { role, content } = body.messages.at(-1);
  const asked = body.messages.findLast((message) => message.role === "user").content;
  const call = (name, args) => ({ calls: [{ name, args }] });
  if (asked.includes("Vote on")) return { text: JSON.stringify(VOTES[body.model.split("-").at(-1)] ?? VOTES.default) };
  if (asked.includes("# Task") && role !== "tool")
    return call("kanban_complete", { summary: "Three incidents, all closed." });
  if (asked.includes("attachment")) return { status: 400, message: "The request contains an unsupported file type" };
  if (asked.includes("Review pull"))
    return role === "tool" ? { text: REVIEW } : call("skill_view", { name: "release-notes" });
  if (asked.includes("build folder") && role !== "tool") return call("terminal", { command: "rm -rf build/cache" });
  if (asked.includes("Certificate")) return { text: "[SILENT]" };
  if (content.includes("today"))
    return {
      text: "Three things:\n\n- **10:00** release review\n- **13:30** lunch with Ines\n- Renew the `api` certificate",
    };
  return { text: "I looked into it and wrote a note for whoever is on call. Nothing needs doing right now." };
}

function configure(home, { model, backup, telegram }, allowed) {
  const route = (prompt, more) => ({
    secret: SECRET,
    prompt,
    deliver: "telegram",
    deliver_extra: { chat_id: `${USER}` },
    ...more,
  });
  const routes = {
    github: route("Review pull request #{number}: {pull_request.title}", {
      skills: ["code-review"],
      toolsets: ["skills"],
    }),
    alerts: route("Alert: {summary}"),
    support: route("Ticket {id}: {subject}"),
    release: route("Vote on release {version}", { panel: { profiles: ["default", ...REVIEWERS], vote: "verdict" } }),
  };
  const modelAt = ({ baseUrl }, name) => ({ provider: "custom", default: name, base_url: baseUrl });
  home.write("config.yaml", {
    model: modelAt(model, "qwen3-coder"),
    // A list saved as text, for the doctor to offer a repair.
    skills: { disabled: '["triage"]' },
    fallback_providers: [{ provider: "custom", model: "llama-3.3-70b", base_url: backup.baseUrl }],
    platforms: {
      webhook: { enabled: true, extra: { host: "127.0.0.1", port: 0, rate_limit: 10_000, routes } },
      telegram: { extra: { base_url: telegram.baseUrl, ...(allowed && { allow_from: allowed }) } },
    },
  });
  for (const name of REVIEWERS) home.write(`profiles/${name}/config.yaml`, { model: modelAt(model, `qwen3-${name}`) });
}

function event(number) {
  const pick = (list) => list[Math.floor(number / 3) % list.length];
  const pull_request = { title: pick(CHANGES), user: { login: "ines" }, additions: 79 };
  return [
    ["github", { event_type: "pull_request", action: "opened", number: 400 + number, pull_request }],
    ["alerts", { event_type: "firing", summary: pick(ALERTS), severity: "warning" }],
    ["support", { id: 7100 + number, subject: number % 53 === 50 ? "See the attachment" : pick(TICKETS) }],
  ][number % 3];
}

/** The last hour, on a fast clock that stops before it catches up with the real one. */
async function liveAnHour(home) {
  const end = Date.now() + HISTORY_MS / SPEED - 1500;
  const gateway = await home.start({ args: ["--all"], clock: { speed: SPEED, ahead: -HISTORY_MS } });
  for (let number = 0; Date.now() < end; number++) {
    await gateway.post(...event(number));
    await sleep(260 + 150 * Math.sin(number / 11) + 100 * Math.sin(number * 1.7));
  }
  await gateway.stop();
}

async function run(home, ...args) {
  const { code, stdout, stderr } = await home.run(...args);
  if (code !== 0) throw new Error(`kerux ${args.join(" ")} failed: ${stderr}`);
  return stdout;
}

/** Resolves to the home, with its gateway running, and the ids of some turns that are worth a look. */
export async function fillHome() {
  const home = new Home();
  let isHistory = true;
  async function respond(request, count) {
    await sleep((30 + ((count * 37) % 50)) * (isHistory ? 1 : 15));
    return { ...replyTo(request), usage: { prompt_tokens: 2400 + ((count * 613) % 3000), completion_tokens: 180 } };
  }
  const models = ["llama-3.3-70b", ...["coder", ...REVIEWERS].map((name) => `qwen3-${name}`)];
  const standIns = {
    model: await startModel({ respond, models }),
    backup: await startModel({ respond, models }),
    telegram: await startTelegram(),
  };
  const close = () => home.remove().then(() => Promise.all(Object.values(standIns).map((one) => one.close())));
  try {
    home.write(".env", `TELEGRAM_BOT_TOKEN=${BOT_TOKEN}\n`);
    home.skill(
      "dev/code-review",
      "# Code review\n\nRead the diff twice. Name each risk with its file.",
      "name: code-review\ndescription: Review a pull request for faults, risks and missing tests.",
    );
    home.skill(
      "dev/release-notes",
      "# Release notes\n\nOne line for each change.",
      "name: release-notes\ndescription: Write release notes from merged changes.",
    );
    home.skill("ops/triage", "Sort new tickets by urgency.", "name: triage\ndescription: Sort new tickets.");
    configure(home, standIns);
    await liveAnHour(home);

    isHistory = false;
    configure(home, standIns, [USER]);
    const gateway = await home.start({ args: ["--all"] });
    await run(
      home,
      "cron",
      "create",
      "weekdays at 9am",
      "Summarise the open reviews.",
      "--name",
      "digest",
      "--deliver",
      `telegram:${USER}`,
    );
    await run(home, "cron", "create", "every 6h", "Check that last night's backup restores.", "--name", "backups");
    await run(home, "cron", "run", "digest");
    await run(home, "kanban", "create", "Collect last week's incidents", "--assignee", "default");
    await run(home, "kanban", "create", "Write the quarterly report", "--body", "One page.");

    const { model, telegram } = standIns;
    const post = async (...args) => {
      const line = await gateway.logged((await gateway.post(...args)).id);
      return /turn=(\w+)/.exec(line)[1];
    };
    const sent = (text) => telegram.messages.until((all) => all.slice(since).some((one) => one.text.includes(text)));
    const since = telegram.messages.items.length;
    const panel = await post("release", { version: "2.14.0" });
    await sent("reject");
    telegram.write("What is on my list today?");
    await sent("Three things");
    let refusals = 1;
    model.respond = (request, count) =>
      request.user.includes("Review pull") && refusals-- > 0
        ? { status: 503, message: "The model is overloaded" }
        : respond(request, count);
    const review = await post(...event(180));
    await sent("Looks good");
    const parked = await post("support", { id: 7302, subject: "See the attachment, the invoice is wrong" });
    telegram.write("Please clear the cache in the build folder");
    await sent("build/cache");
    const [{ id: approval }] = (await home.json("inbox", "list", "--state", "waiting")).filter(
      ({ source }) => source === "telegram",
    );
    return { home, gateway, turns: { review, panel, parked, approval }, close };
  } catch (error) {
    await close();
    throw error;
  }
}

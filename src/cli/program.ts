import { Command, InvalidArgumentError } from "commander";
import { LEVELS, type Level, parseLevel } from "../base/log-record.ts";
import { parseDuration } from "../base/time.ts";
import { VERSION } from "../base/version.ts";

// Only the grammar lives here. Each command's code is loaded when it runs, which keeps `--help` and start-up quick.

/** A handler takes the options, the global ones included, and then the arguments. */
type Handler = (options: never, ...args: never[]) => unknown;

function define<M>(parent: Command, load: () => Promise<M>) {
  return (usage: string, description: string, pick: (module: M) => Handler): Command =>
    parent
      .command(usage)
      .description(description)
      .action(async function (this: Command) {
        await pick(await load())(this.optsWithGlobals() as never, ...(this.processedArgs as never[]));
      });
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError("Write it like 90s, 30m, 2h or 7d.");
  return ms;
}

function count(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

function since(text: string): number {
  const ago = parseDuration(text);
  // A date alone would be read as UTC, and a date with a time as local.
  const time =
    ago === undefined ? Date.parse(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00` : text) : Date.now() - ago;
  if (Number.isNaN(time) || (ago === undefined && !/^\d{4}-/.test(text))) {
    throw new InvalidArgumentError('Write it like 30m, 2h or "2026-05-01 08:00".');
  }
  return time;
}

function level(text: string): Level {
  const parsed = parseLevel(text);
  if (!parsed) throw new InvalidArgumentError(`Use one of ${LEVELS.join(", ")}.`);
  return parsed;
}

const JSON_FLAG = ["--json", "print JSON"] as const;
const SAVE_FLAG = ["--save <file>", "keep the figures, to compare with later"] as const;
const COMPARE_FLAG = ["--compare <file>", "show what has changed since those figures were saved"] as const;
const REVEAL_FLAG = ["--reveal", "show secrets instead of masking them"] as const;

export function createProgram(): Command {
  const program = new Command("kerux")
    .description("An agent gateway that stores every message before it answers for it.")
    .version(VERSION, "-V, --version")
    .option("--home <dir>", "the home folder (default: $KERUX_HOME, else ~/.kerux)")
    .option("-p, --profile <name>", "the profile to use")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();
  const group = (name: string, description: string): Command => program.command(name).description(description);

  const gateway = define(group("gateway", "run the gateway"), () => import("./commands/gateway.ts"));
  gateway("run", "serve webhooks and work off the ledger, until SIGTERM or Ctrl-C", (m) => m.run)
    .option("--all", "serve every profile in this one process")
    .option("-v, --verbose", "also print info lines of the log")
    .option("-q, --quiet", "print no log lines");

  define(program, () => import("./commands/setup.ts"))(
    "setup",
    "choose a provider and model, and check them with a real call",
    (m) => m.setup,
  )
    .option("--provider <id>", "a built-in provider, a named endpoint, or echo")
    .option("--model <id>", "the model")
    .option("--base-url <url>", "the provider's address")
    .option("--key-stdin", "read the API key from standard input");

  define(program, () => import("./commands/status.ts"))(
    "status",
    "show each profile's backlog and open incidents; exit 1 if any is open",
    (m) => m.status,
  ).option(...JSON_FLAG);

  addDoctor(program);
  addInbox(group("inbox", "see, retry and cancel messages"));
  addWebhook(group("webhook", "manage and test webhook routes"));

  const skillsGroup = group("skills", "see and audit the skills");
  const skills = define(skillsGroup, () => import("./commands/skills.ts"));
  skills("list", "list the skills", (m) => m.list)
    .alias("ls")
    .option("--all", "include disabled, hidden, shadowed and broken ones")
    .option(...JSON_FLAG);
  define(skillsGroup, () => import("./commands/skills-audit.ts"))(
    "audit",
    "find invalid, duplicate, oversized and unused skills, and dead links; exit 1 on a warning",
    (m) => m.audit,
  )
    .option(...SAVE_FLAG)
    .option(...COMPARE_FLAG)
    .option(...JSON_FLAG);
  skills("show <name>", "show a skill's state and text", (m) => m.show).option(...JSON_FLAG);

  define(program, () => import("./commands/models.ts"))(
    "models",
    "list configured and served models side by side",
    (m) => m.models,
  )
    .option("--all", "list every served model, however many there are")
    .option(...JSON_FLAG);

  addConfig(group("config", "read, change and check the settings"));
  addProfile(group("profile", "manage profiles"));

  define(program, () => import("./commands/logs.ts"))("logs", "show the log", (m) => m.logs)
    .option("--hermes", "merge Hermes's gateway.log, agent.log and journal instead")
    .option("-f, --follow", "keep printing new lines")
    .option("-n, --lines <count>", "the last lines only; 0 for all (default: 100, or all with a filter)", count)
    .option("--level <level>", `the lowest level to show: ${LEVELS.join(", ")}`, level)
    .option("--since <time>", "a duration such as 2h, or a local time", since)
    .option("--turn <id>", "one message's lines, by turn id or delivery id")
    .option("--json", "print JSON lines");

  return program;
}

function addDoctor(program: Command): void {
  const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  const doctor = define(program, () => import("./commands/doctor.ts"))(
    "doctor",
    "find, and with --fix repair, what is wrong with a Kerux or Hermes install",
    (m) => m.doctor,
  )
    .option("--fix", "show each repair and ask before making it")
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "only show the repairs")
    .option("--restart", "with --fix: also restart failed and stuck services")
    .option("--undo", "restore the backups of the last --fix")
    .option("--deep", "check every page of large databases, and make one real call to each model")
    .option("--offline", "make no connections")
    .option("--only <ids>", "only these findings or areas, separated by commas", collect)
    .option("--skip <ids>", "not these findings or areas", collect)
    .option("--report <file>", "also write a masked Markdown report")
    .option("--performance", "measure prompts, databases, logs, models and tools instead")
    .option(...SAVE_FLAG)
    .option(...COMPARE_FLAG)
    .option("-v, --verbose", "also show the evidence of what is only information")
    .option(...JSON_FLAG);
  define(doctor, () => import("./commands/explain.ts"))(
    "explain [id]",
    "print a finding's entry in the catalogue, or list an area or all of them",
    (m) => m.explain,
  ).option("--markdown", "print the whole catalogue as Markdown");
}

function addInbox(parent: Command): void {
  const inbox = define(parent, () => import("./commands/inbox.ts"));
  inbox("list", "list messages, newest first", (m) => m.list)
    .alias("ls")
    .option("--state <states>", "queued, running, waiting, owed, delivered, silent, parked or cancelled; or answered")
    .option("--parked", "the same as --state parked")
    .option("--route <name>", "one route only")
    .option("--older-than <duration>", "received at least this long ago", duration)
    .option("-n, --limit <count>", "the most to list; 0 for all (default: 50, or all with --json)", count)
    .option("--all", "every profile")
    .option(...JSON_FLAG);
  inbox("show <id>", "the whole story of one message, by turn id or delivery id", (m) => m.show)
    .option("--full", "print the prompt and the reply whole, and every attempt")
    .option(...JSON_FLAG);
  inbox("retry [ids...]", "run parked messages again, and end the wait of waiting ones", (m) => m.retry)
    .option("--parked", "all parked messages")
    .option("--older-than <duration>", "parked, waiting and owed messages received at least this long ago", duration)
    .option("--route <name>", "with --parked or --older-than: one route only")
    .option(...JSON_FLAG);
  inbox("cancel <ids...>", "stop messages and drop their unsent replies", (m) => m.cancel).option(...JSON_FLAG);
}

function addWebhook(parent: Command): void {
  const webhook = define(parent, () => import("./commands/webhook.ts"));
  webhook("subscribe <name>", "add or replace a route in webhook_subscriptions.json", (m) => m.subscribe)
    .alias("add")
    .option("--prompt <template>", "the message, with placeholders such as {issue.title}")
    .option("--events <names>", "the events to take, separated by commas (default: all)")
    .option("--skills <names>", "the skills to load, separated by commas")
    .option("--skills-required", "wait for a skill that cannot be loaded, instead of running without it")
    .option("--description <text>", "a label")
    .option("--deliver <target>", "log, telegram or github_comment", "log")
    .option("--deliver-chat-id <id>", "the Telegram chat (default: the home channel)")
    .option("--deliver-extra <key=value...>", "other parts of the address, such as repo={repository.full_name}")
    .option("--deliver-only", "send the rendered prompt without calling a model")
    .option("--secret <secret>", "the signing secret (default: a generated one)")
    .option(...REVEAL_FLAG)
    .option(...JSON_FLAG);
  webhook("list", "list all routes", (m) => m.list)
    .alias("ls")
    .option(...REVEAL_FLAG)
    .option(...JSON_FLAG);
  webhook("remove <name>", "remove a subscription", (m) => m.remove).alias("rm");
  define(parent, () => import("./commands/webhook-test.ts"))(
    "test <name>",
    "send a signed event to the running gateway and show the reply",
    (m) => m.test,
  )
    .option("--payload <json>", "the body, or a file that holds it")
    .option("--event <name>", "the event (default: test, or the first that the route lists)")
    .option("--timeout <duration>", "how long to wait for the reply (default: 2m)", duration)
    .option(...JSON_FLAG);
}

function addConfig(parent: Command): void {
  const config = define(parent, () => import("./commands/config.ts"));
  config("get <key>", "print a setting's effective value", (m) => m.get)
    .option(...REVEAL_FLAG)
    .option(...JSON_FLAG);
  config("set <key> <value>", "change one setting; a key in capitals goes to .env", (m) => m.set);
  config("unset <key>", "remove one setting", (m) => m.unset);
  config("show", "list the settings and where each comes from", (m) => m.show).option(...JSON_FLAG);
  config("check", "report what is broken, missing or not supported; exit 1 on an error", (m) => m.check)
    .option("--strict", "exit 1 on a warning too")
    .option(...JSON_FLAG);
  config("path", "print the path of config.yaml", (m) => m.path).option(...JSON_FLAG);
}

function addProfile(parent: Command): void {
  const profile = define(parent, () => import("./commands/profile.ts"));
  profile("list", "list the profiles", (m) => m.list)
    .alias("ls")
    .option(...JSON_FLAG);
  profile("show [name]", "show one profile", (m) => m.show).option(...JSON_FLAG);
  profile("create <name>", "create a profile", (m) => m.create)
    .option("--clone", "copy the current profile's settings, skills and memory")
    .option("--clone-from <name>", "copy another profile's instead");
  profile("use <name>", "make a profile the one that commands use by default", (m) => m.use);
  profile("delete <name>", "delete a profile's folder", (m) => m.remove)
    .option("-y, --yes", "do not ask")
    .option("--force", "also cancel its unfinished messages");
}

import { Argument, Command } from "commander";
import { LEVELS } from "../base/log-record.ts";
import { VERSION } from "../base/version.ts";
import { addChat } from "./grammar/chat.ts";
import { addConfig } from "./grammar/config.ts";
import { addCron } from "./grammar/cron.ts";
import { count, define, group, JSON_FLAG, level, since } from "./grammar/define.ts";
import { addDoctor } from "./grammar/doctor.ts";
import { addGateway } from "./grammar/gateway.ts";
import { addInbox } from "./grammar/inbox.ts";
import { addKanban } from "./grammar/kanban.ts";
import { addKnowledge } from "./grammar/knowledge.ts";
import { addMcp } from "./grammar/mcp.ts";
import { addPairing } from "./grammar/pairing.ts";
import { addPhoton } from "./grammar/photon.ts";
import { addProfile } from "./grammar/profile.ts";
import { addSessions } from "./grammar/sessions.ts";
import { addStorage } from "./grammar/storage.ts";
import { addWebhook } from "./grammar/webhook.ts";

// Only the grammar is loaded at the start. Each command's code is loaded when it runs, which keeps `--help` quick.

export function createProgram(): Command {
  const program = new Command("kerux")
    .description("An agent gateway that stores every message before it answers for it.")
    .version(VERSION, "-V, --version")
    .option("--home <dir>", "the home folder (default: $KERUX_HOME, else ~/.kerux)")
    .option("-p, --profile <name>", "the profile to use")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();

  addGateway(program);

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

  addChat(program);
  addDoctor(program);
  addInbox(group(program, "inbox", "see, retry and cancel messages"));
  addWebhook(group(program, "webhook", "manage and test webhook routes"));

  addSessions(program);
  addKnowledge(program);
  addMcp(program);
  addCron(program);
  addKanban(program);
  addStorage(program);
  addPairing(program);
  addPhoton(program);

  define(program, () => import("./commands/models.ts"))(
    "models",
    "list configured and served models side by side",
    (m) => m.models,
  )
    .option("--all", "list every served model, however many there are")
    .option(...JSON_FLAG);

  addConfig(group(program, "config", "read, change and check the settings"));
  addProfile(group(program, "profile", "manage profiles"));

  define(program, () => import("./commands/logs.ts"))("logs", "show the log", (m) => m.logs)
    .option("--hermes", "merge Hermes's gateway.log, agent.log and journal instead")
    .option("-f, --follow", "keep printing new lines")
    .option("-n, --lines <count>", "the last lines only; 0 for all (default: 100, or all with a filter)", count)
    .option("--level <level>", `the lowest level to show: ${LEVELS.join(", ")}`, level)
    .option("--since <time>", "a duration such as 2h, or a local time", since)
    .option("--turn <id>", "one message's lines, by turn id or delivery id")
    .option("--json", "print JSON lines");

  define(program, () => import("./commands/completion.ts"))(
    "completion",
    "print the script that completes kerux's commands in a shell",
    (m) => m.completionOf(program),
  ).addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]));

  return program;
}

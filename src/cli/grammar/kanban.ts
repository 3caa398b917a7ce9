import { type Command, Option } from "commander";
import { SECOND } from "../../base/time.ts";
import { STATUSES } from "../../kanban/types.ts";
import { atLeastOne, collect, count, define, duration, group, JSON_FLAG, positiveCount } from "./define.ts";

const REASON_FLAG = ["--reason <text>", "why"] as const;
const RECLAIM_FLAG = ["--reclaim", "stop its worker first, if it is running"] as const;
const WORKDIR_FLAG = ["--default-workdir <path>", "the folder of dir and worktree tasks that name none"] as const;

function integer(text: string): number {
  return text.startsWith("-") ? -count(text.slice(1)) : count(text);
}

export function addKanban(program: Command): void {
  const parent = group(program, "kanban", "the task board that all profiles share");
  parent.option("--board <slug>", "the board (default: $HERMES_KANBAN_BOARD, else the current one)");
  addChanges(parent);
  addReads(parent);
  const boards = group(parent, "boards", "keep tasks on separate boards");
  addBoards(boards);
  for (const command of [...parent.commands, ...boards.commands]) if (command !== boards) command.option(...JSON_FLAG);
}

function addChanges(parent: Command): void {
  const task = define(parent, () => import("../commands/kanban-change.ts"));
  task("create <title>", "add a task", (m) => m.create)
    .option("--body <text>", "all that the worker must know")
    .option("--assignee <profile>", "the profile that does it")
    .option("--parent <id>", "a task that must be done first; repeatable", collect)
    .option("--priority <number>", "higher starts first (default: 0)", integer)
    .option("--workspace <kind>", "scratch, dir:PATH or worktree:REPOSITORY (default: scratch)")
    .option("--branch <name>", "the worktree's branch (default: wt/ID)")
    .option("--skill <name>", "a skill to load; repeatable", collect)
    .option("--max-runtime <duration>", "stop a run after this long", (text) =>
      atLeastOne(Math.ceil(duration(text) / SECOND)),
    )
    .option("--max-retries <count>", "its own failure limit", positiveCount)
    .option("--goal", "run it again until its worker completes or blocks it")
    .option("--goal-max-turns <count>", "the most runs of a goal (default: 20)", positiveCount)
    .option("--tenant <name>", "a label to filter by")
    .option("--idempotency-key <key>", "if a task has this key, print that one instead")
    .option("--created-by <name>", "who asks for it", "user")
    .option("--triage", "hold it until it is promoted")
    .addOption(new Option("--initial-status <status>", "blocked holds it").choices(["running", "blocked"]));
  task("assign <id> <profile>", "give a task to a profile, or to none", (m) => m.assign)
    .alias("reassign")
    .option(...RECLAIM_FLAG)
    .option(...REASON_FLAG);
  task("link <parent> <child>", "make the child wait for the parent", (m) => m.link);
  task("unlink <parent> <child>", "stop the child waiting for the parent", (m) => m.unlink);
  task("comment <id> <text...>", "add a comment, which later workers read", (m) => m.comment).option(
    "--author <name>",
    "who says it (default: the profile)",
  );
  task("complete <ids...>", "mark tasks as done", (m) => m.complete)
    .option("--result <text>", "the answer")
    .option("--summary <text>", "what was done")
    .option("--metadata <json>", "a JSON object for the tasks that depend on it");
  task("block <id> [reason...]", "hold a task, and stop its worker", (m) => m.block);
  task("unblock <ids...>", "let blocked tasks start again", (m) => m.unblock).option(...REASON_FLAG);
  task("promote <ids...>", "release tasks from triage or review", (m) => m.promote);
  task("claim <id>", "take a ready task to do by hand", (m) => m.claim);
  task("reclaim <id>", "stop a task's worker, and make it ready again", (m) => m.reclaim).option(...REASON_FLAG);
  task("archive <ids...>", "put tasks away; an unfinished one does not release its children", (m) => m.archive);
  task("notify-subscribe <id>", "have this profile tell a chat when the task is done or blocked", (m) => m.subscribe)
    .requiredOption("--platform <name>", "telegram, photon and so on")
    .option("--chat-id <id>", "the chat (default: the platform's home channel)")
    .option("--thread-id <id>", "a topic of that chat");
  task("notify-unsubscribe <id>", "have this profile tell no chat about the task", (m) => m.unsubscribe);

  const upkeep = define(parent, () => import("../commands/kanban-upkeep.ts"));
  upkeep("init", "create the ledger that holds the board; any change does so too", (m) => m.init);
  upkeep("dispatch", "start the ready tasks now, where dispatch_in_gateway is off", (m) => m.dispatch).option(
    "--dry-run",
    "only show what would start, and why the rest would not",
  );
  upkeep("gc", "delete the scratch workspaces of archived tasks", (m) => m.gc);
}

function addReads(parent: Command): void {
  const read = define(parent, () => import("../commands/kanban.ts"));
  read("list", "list tasks, highest priority first", (m) => m.list)
    .alias("ls")
    .addOption(new Option("--status <status>", "one status only").choices(STATUSES))
    .option("--assignee <profile>", "one profile's only")
    .option("--mine", "this profile's only")
    .option("--tenant <name>", "one tenant's only")
    .option("--archived", "archived ones too");
  read("show <id>", "a task, its history, and why it is not running", (m) => m.show);
  read("runs <id>", "a task's attempts", (m) => m.runs);
  read("log <id>", "the whole story of a task's latest turn", (m) => m.log);
  read("context <id>", "what a task's next worker would be told", (m) => m.context);
  read("diagnostics", "the tasks that need a person; exit 1 if there are any", (m) => m.diagnostics).alias("diag");
  read("stats", "count tasks by status and assignee", (m) => m.stats);
}

function addBoards(parent: Command): void {
  const boards = define(parent, () => import("../commands/kanban-boards.ts"));
  boards("list", "list the boards", (m) => m.list).alias("ls");
  boards("create <slug>", "add a board", (m) => m.create)
    .option("--name <text>", "its name")
    .option("--description <text>", "what it is for")
    .option(...WORKDIR_FLAG)
    .option("--switch", "make it the current board");
  boards("switch <slug>", "make a board the current one", (m) => m.use).alias("use");
  boards("rename <slug> <name>", "change a board's name", (m) => m.rename);
  boards("set-default-workdir <slug> [path]", `set or clear ${WORKDIR_FLAG[1]}`, (m) => m.setWorkdir);
}

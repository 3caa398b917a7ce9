import type { Concern, Consult, Tool } from "../agent/types.ts";
import type { Log } from "../base/log.ts";
import type { Mapping } from "../base/records.ts";
import type { Settings } from "../home/settings.ts";
import type { Db, Todo } from "../sessions/records.ts";
import type { SkillLibrary } from "../skills/library.ts";

/** What one call works with. */
export interface ToolContext {
  settings: Settings;
  skills: SkillLibrary;
  log: Log;
  /** The ledger's committed data. */
  db: Db;
  /** Commits, unless the turn has been cancelled meanwhile. `work` may await nothing but `tx`. */
  write<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  origin: Origin;
  /** `cli`, `webhook`, `telegram` and so on. */
  platform: string;
  sessionId: string;
  /** The folder that the caller works in, when it has one. `workingFolder` fills in the rest. */
  cwd: string | undefined;
  /** The names of the turn's tools. */
  offered: readonly string[];
  /** Aborted by `/stop`, a cancelled turn or a stopping gateway. */
  signal: AbortSignal;
  consult: Consult;
  turn: TurnServices;
}

/** Which call this is, and where its turn came from. */
export interface Origin {
  turnId: string;
  /** With `turnId`, the same after a restart. */
  call: number;
  conversation: string;
  /** Where the turn's reply goes. */
  targets: { channel: string; address: Record<string, string> }[];
  /** The source's own notes on the turn. */
  notes: Record<string, string>;
}

/** What goes through the ledger. Each is done once for a call, however often the call is repeated. */
export interface TurnServices {
  /** Undefined when no answer came in time. It may throw `Suspended`, like `delegate`. */
  ask(question: string, choices: string[]): Promise<string | undefined>;
  delegate(tasks: Task[]): Promise<TaskResult[]>;
  send(target: string, text: string): Promise<Sending>;
  /** The targets that `send` can use as they are. */
  targets(): Promise<string[]>;
  /** The MCP servers that a turn of `platform` would be given, with its own list if it has one. */
  servers(platform: string, own?: readonly string[]): string[];
  todos(change?: (todos: Todo[]) => Todo[]): Promise<Todo[]>;
  /**
   * Starts a new turn in this conversation, even after this one has ended. Undefined where there is none to go on in.
   * @param keeps names the pledge that this makes good.
   */
  notify: ((text: string, keeps?: string) => Promise<void>) | undefined;
  /** Stores what the conversation is told if Kerux dies before it has kept the pledge. Undefined withdraws it. */
  pledge(name: string, lastWords: string | undefined): Promise<void>;
}

export interface Task {
  goal: string;
  context?: string | undefined;
  /** It may delegate in turn, within `delegation.max_spawn_depth`. */
  orchestrator: boolean;
}

export type TaskResult = { turnId: string } & ({ summary: string } | { error: string });

export interface Sending {
  turnId: string;
  target: string;
  state: "delivered" | "owed" | "failed";
  cause?: string | undefined;
}

/** A tool before it is bound to a turn. `Tool` explains the shared fields. */
export interface ToolDefinition<Args = Mapping> extends Omit<Tool, "review" | "run"> {
  /** Why it cannot work with these settings on this machine. */
  unavailable?: ((settings: Settings) => string | undefined) | undefined;
  review?: ((args: Args, context: ToolContext) => Promise<Concern | undefined> | Concern | undefined) | undefined;
  run(args: Args, context: ToolContext): Promise<Mapping> | Mapping;
}

import pino from "pino";
import { messageOf, StorageError } from "./errors.ts";
import { LogFile, type Rotation } from "./log-file.ts";
import { type Fields, isAtLeast, type Level, type LogRecord } from "./log-record.ts";
import type { Mask } from "./secrets.ts";

export interface LogPolicy extends Rotation {
  level: Level;
  mask: Mask;
}

/** A profile's log: JSON lines, with secrets masked. */
export class Log {
  readonly #file: LogFile;
  readonly #pino: pino.Logger;
  #failing = false;

  /**
   * @param echo sees every record that is written, for the console.
   * @param node goes on every line, where several processes of a cluster share the file.
   */
  constructor(
    path: string,
    private readonly policy: () => LogPolicy,
    private readonly echo: (record: LogRecord) => void,
    node?: string,
  ) {
    this.#file = new LogFile(path, policy);
    const formatters = { level: (level: string) => ({ level }) };
    this.#pino = pino(
      { level: "debug", base: node ? { node } : null, timestamp: pino.stdTimeFunctions.isoTime, formatters },
      this.#file,
    );
  }

  debug(message: string, fields?: Fields): void {
    this.#filter("debug", message, fields);
  }

  info(message: string, fields?: Fields): void {
    this.#filter("info", message, fields);
  }

  warn(message: string, fields?: Fields): void {
    this.#filter("warn", message, fields);
  }

  /** Something that should not happen, with its stack. */
  error(message: string, error: unknown, fields?: Fields): void {
    const stack = error instanceof Error ? error.stack : undefined;
    this.always("error", `${message}: ${messageOf(error)}`, { ...fields, stack });
  }

  /** Like `error`, but quiet about a storage fault: the store keeps that, and it is reported once as an incident. */
  couldNot(what: string, error: unknown): void {
    if (error instanceof StorageError) this.debug(`Could not ${what}: ${error.message}`);
    else this.error(`Could not ${what}`, error);
  }

  /** Reports the failure of work that nobody awaits. */
  inBackground(what: string, work: Promise<unknown>): void {
    work.catch((error: unknown) => this.couldNot(what, error));
  }

  /** Kept whatever `logging.level` says: incidents and changes of state. */
  always(level: Level, message: string, fields?: Fields): void {
    try {
      this.write(level, message, fields);
      this.#failing = false;
    } catch (error) {
      // A full disk must not turn every log call into a second failure.
      const msg = `Cannot write ${this.#file.path}: ${messageOf(error)}. Lines are lost until it can be written.`;
      if (!this.#failing) this.echo({ time: new Date().toISOString(), level: "error", msg });
      this.#failing = true;
    }
  }

  /** Like `always`, but throws when the line did not reach the file. */
  write(level: Level, message: string, fields: Fields = {}): void {
    const { mask } = this.policy();
    const masked: Fields = {};
    for (const [name, value] of Object.entries(fields)) masked[name] = typeof value === "string" ? mask(value) : value;
    const msg = mask(message);
    this.echo({ ...masked, time: new Date().toISOString(), level, msg });
    this.#pino[level](masked, msg);
  }

  close(): void {
    this.#file.close();
  }

  #filter(level: Level, message: string, fields?: Fields): void {
    if (isAtLeast(level, this.policy().level)) this.always(level, message, fields);
  }
}

export interface LogLine {
  /** Counts the lines of one stream. */
  id: number;
  time: string;
  level: "debug" | "info" | "warn" | "error";
  msg: string;
  turn: string | undefined;
  fields: [name: string, value: string][];
}

/** The first of a stream has the latest lines and `hasEarlier`, and each further one those added since. Oldest first. */
export interface LogUpdate {
  lines?: LogLine[];
  hasEarlier?: boolean;
  /** Why the stream ends. */
  error?: string;
}

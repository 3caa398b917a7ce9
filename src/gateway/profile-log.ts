import { Log, type LogPolicy } from "../base/log.ts";
import { type LogRecord, parseLevel } from "../base/log-record.ts";
import { memoize } from "../base/records.ts";
import type { Settings } from "../home/settings.ts";
import type { Setup } from "./setup.ts";

const policyOf = memoize(({ config: { logging }, mask }: Settings): LogPolicy => {
  return {
    level: parseLevel(logging.level) ?? "info",
    maxBytes: logging.max_size_mb * 2 ** 20,
    backups: logging.backup_count,
    mask,
  };
});

/** The profile's log, following its settings as they change. */
export function openLog(setup: Setup, echo: (record: LogRecord) => void, node?: string): Log {
  return new Log(setup.home.log, () => policyOf(setup.settings), echo, node);
}

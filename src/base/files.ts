import { readFileSync, statSync } from "node:fs";
import { hasCode, messageOf, UserError } from "./errors.ts";

export class UnreadableFile extends UserError {
  constructor(
    readonly path: string,
    readonly why: string,
    cause?: unknown,
  ) {
    super(`${path} ${why}`, { cause });
  }
}

export const MAX_TEXT_FILE_BYTES = 4 * 1024 * 1024;

export interface ReadOptions {
  /** For edits, which must write back what they do not change. */
  keepBom?: boolean;
  /** Turn bytes that are not UTF-8 into U+FFFD. */
  lenient?: boolean;
}

/**
 * The text of a UTF-8 file, or undefined when there is no such file.
 * @throws UnreadableFile
 */
export function readText(path: string, { keepBom = false, lenient = false }: ReadOptions = {}): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    // Reading a pipe or a device would block the whole gateway.
    if (!stats.isFile()) throw new UnreadableFile(path, "is not a regular file");
    if (stats.size > MAX_TEXT_FILE_BYTES) throw new UnreadableFile(path, "is larger than the limit of 4 MiB");
    const text = new TextDecoder("utf-8", { fatal: !lenient, ignoreBOM: keepBom }).decode(readFileSync(path));
    // It would read as one long line, and so often as one comment.
    if (!text.includes("\n") && /\r./.test(text))
      throw new UnreadableFile(path, "ends its lines with CR alone; save it with LF or CRLF");
    return text;
  } catch (error) {
    if (error instanceof UnreadableFile) throw error;
    if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
    const garbled = hasCode(error, "ERR_ENCODING_INVALID_ENCODED_DATA");
    const why = garbled ? "is not UTF-8 text; save it as UTF-8" : `cannot be read (${messageOf(error)})`;
    throw new UnreadableFile(path, why, error);
  }
}

/** A text that changes whenever the file does, or whenever the reason it cannot be examined does. */
export function fileStamp(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}` : "absent";
  } catch (error) {
    // Whoever reads the file next meets the same error and reports it.
    return messageOf(error);
  }
}

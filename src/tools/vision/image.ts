import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { UserError } from "../../base/errors.ts";
import { IMAGE_TYPES, imageTypeOf } from "../../base/images.ts";
import type { Image } from "../../base/messages.ts";
import { formatBytes } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import { refuseToRead } from "../../home/guarded-files.ts";
import { expandTilde } from "../../home/paths.ts";
import { workingFolder } from "../cwd.ts";
import { type Caller, currentFolder, isRemote } from "../terminal/backend.ts";

const MAX_BYTES = 20_000_000;

/** @throws UserError */
export async function loadImage(source: string, context: Caller): Promise<Image> {
  const bytes = await readSource(source, context);
  const mediaType = imageTypeOf(bytes);
  if (!mediaType)
    throw new UserError("That is no PNG, JPEG, GIF or WebP image. Convert an image of another type first.");
  return { mediaType, base64: bytes.toString("base64") };
}

function readSource(source: string, context: Caller): Promise<Buffer> | Buffer {
  if (/^data:/i.test(source)) return fromDataUrl(source);
  if (/^file:\/\/(localhost)?\//i.test(source)) return fromFile(toPath(source), context);
  return /^[a-z][\w+.-]*:\/\//i.test(source) ? fromWeb(source, context) : fromFile(source, context);
}

function toPath(fileUrl: string): string {
  try {
    return fileURLToPath(fileUrl);
  } catch (cause) {
    throw new UserError("The file URL is not valid. Give the file's path instead.", { cause });
  }
}

function fromDataUrl(url: string): Buffer {
  const [head] = /^data:[^,]*;base64,/i.exec(url) ?? [];
  if (!head) throw new UserError("A data URL must have the form data:image/png;base64,…");
  const data = url.slice(head.length);
  checkSize(Buffer.byteLength(data, "base64"));
  return Buffer.from(data, "base64");
}

async function fromFile(written: string, caller: Caller): Promise<Buffer> {
  const { settings, cwd, signal } = caller;
  // Attachments are on this machine, whatever the terminal's back end.
  const folder = isRemote(settings) ? workingFolder(settings, cwd) : await currentFolder(caller);
  const path = resolve(folder, expandTilde(written));
  refuseToRead(path, settings);
  checkSize((await stat(path)).size);
  return readFile(path, { signal });
}

async function fromWeb(url: string, { settings, signal }: Caller): Promise<Buffer> {
  const { config, env } = settings;
  const [{ download }, { urlGuardFor }] = await Promise.all([
    import("../../base/download.ts"),
    import("../web/guard.ts"),
  ]);
  const guard = await urlGuardFor(settings);
  const limitMs = config.auxiliary.vision.download_timeout * SECOND;
  const accept = IMAGE_TYPES.join(", ");
  return (await download(url, { guard, env, accept, maxBytes: MAX_BYTES, limitMs, signal })).bytes;
}

function checkSize(bytes: number): void {
  if (bytes > MAX_BYTES)
    throw new UserError(
      `The image has ${formatBytes(bytes)}, and the limit is ${formatBytes(MAX_BYTES)}. Scale it down first.`,
    );
}

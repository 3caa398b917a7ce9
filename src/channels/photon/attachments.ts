import type { AdvancedIMessage, AttachmentInfo } from "@photon-ai/advanced-imessage/grpc";
import { childAbort } from "../../base/abort.ts";
import { Fault } from "../../base/errors.ts";
import { formatBytes, oneLine } from "../../base/text.ts";
import { formatDuration, MINUTE } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import type { Attachment } from "../../ledger/types.ts";
import { framesOf, withConnection } from "./connection.ts";
import type { Project } from "./project.ts";
import { tokensOf } from "./tokens.ts";

/** A file that keeps failing for this long is given up, because the rest of its conversation waits behind it. */
const PATIENCE = 5 * MINUTE;
const IDLE_LIMIT = MINUTE;

type Reference = [line: string, guid: string, acceptedAt: number];

export function toAttachment({ guid, fileName, mimeType }: AttachmentInfo, line: string): Attachment {
  const reference: Reference = [line, guid, Date.now()];
  return { id: JSON.stringify(reference), name: fileName || "file", mediaType: mimeType || "application/octet-stream" };
}

export async function download(
  project: Project,
  { id, name }: Attachment,
  { env, config }: Settings,
  signal: AbortSignal,
): Promise<Uint8Array> {
  const [line, guid, acceptedAt]: Reference = JSON.parse(id);
  const limit = config.platforms.photon.extra.max_attachment_bytes;
  try {
    return await withConnection(tokensOf(project, env), line, (client) => read(client, guid, limit, signal));
  } catch (cause) {
    if (!(cause instanceof Fault)) throw cause;
    const kind = cause.kind === "transient" && Date.now() - acceptedAt > PATIENCE ? "permanent" : cause.kind;
    const message = `The file "${oneLine(name, 80)}" could not be fetched. ${cause.message}`;
    throw new Fault(kind, message, { cause, finding: cause.finding });
  }
}

async function read(client: AdvancedIMessage, guid: string, limit: number, outer: AbortSignal): Promise<Uint8Array> {
  const stalled = childAbort(outer);
  const silence = new Fault("transient", `Photon sent nothing for ${formatDuration(IDLE_LIMIT)}.`);
  const watchdog = setTimeout(() => stalled.abort(silence), IDLE_LIMIT);
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const frame of framesOf(client.attachments.downloadStream(guid), stalled.signal)) {
      watchdog.refresh();
      // The video of a Live Photo follows its picture.
      if (frame.type === "companionChunk") break;
      if (frame.type === "header") continue;
      size += frame.data.length;
      if (size > limit) throw new Fault("permanent", `It is larger than the limit of ${formatBytes(limit)}.`);
      chunks.push(frame.data);
    }
    return Buffer.concat(chunks);
  } finally {
    clearTimeout(watchdog);
    stalled.release();
  }
}

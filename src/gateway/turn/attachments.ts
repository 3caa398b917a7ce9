import { isUtf8 } from "node:buffer";
import { Fault, isSystemError } from "../../base/errors.ts";
import { imageTypeOf } from "../../base/images.ts";
import type { Image } from "../../base/messages.ts";
import { formatBytes, oneLine } from "../../base/text.ts";
import { formatDuration, MINUTE } from "../../base/time.ts";
import { cacheFile, fetchShared } from "../../channels/chat/file-cache.ts";
import { OUTLETS } from "../../channels/outlets.ts";
import type { Attachment } from "../../ledger/types.ts";
import type { Scene } from "./scene.ts";

/** A file that will not come holds up its whole conversation. */
const PATIENCE = MINUTE;
/** Providers refuse more than 5 MB of base64, and would then refuse the session's every later turn. */
const LARGEST_SHOWN = 3_750_000;
const LARGEST_QUOTED = 30_000;

/** Fetches the files of a message into the home's cache. The model is told where they are, and is shown the images. */
export async function receiveAttachments(scene: Scene): Promise<{ notices: string[]; images: Image[] }> {
  const notices: string[] = [];
  const images: Image[] = [];
  for (const [at, attachment] of (scene.request.attachments ?? []).entries()) {
    const { bytes, path, imageType } = await receive(scene, attachment, at);
    const isShown = imageType && bytes.length <= LARGEST_SHOWN;
    if (isShown) images.push({ mediaType: imageType, base64: bytes.toString("base64") });
    const isQuoted = !imageType && bytes.length <= LARGEST_QUOTED && isUtf8(bytes) && !bytes.includes(0);
    const type = imageType ?? oneLine(attachment.mediaType, 100);
    notices.push(
      `The user attached a file (${type}, ${formatBytes(bytes.length)}). It is saved as ${path}` +
        (imageType && !isShown ? "\nIt is too large to be shown here." : "") +
        (isQuoted ? `\nIts text, as a JSON string: ${JSON.stringify(new TextDecoder().decode(bytes))}` : ""),
    );
  }
  return { notices, images };
}

/** In a cluster, the files that the model has been told of may have come to another node. */
export async function fetchEarlierFiles({ turn, request, setup, ledger }: Scene): Promise<void> {
  const shared = ledger.store.cluster?.files;
  const mayHaveSome = turn.kind === "agent" && (request.delegation || OUTLETS.get(turn.source)?.fetch);
  if (!shared || !mayHaveSome) return;
  await fetchShared(setup.settings, turn, shared).catch((cause: unknown) => {
    if (!isSystemError(cause)) throw cause;
    throw new Fault("transient", `The conversation's files could not be put into the cache: ${cause.message}`, {
      cause,
    });
  });
}

async function receive(
  { turn, setup: { settings }, ledger, journal, signal }: Scene,
  attachment: Attachment,
  at: number,
): Promise<{ bytes: Buffer; path: string; imageType: string | undefined }> {
  try {
    const fetched = await OUTLETS.get(turn.source)?.fetch?.(attachment, settings, signal);
    if (!fetched) throw new Fault("permanent", `Kerux cannot fetch files from ${turn.source}.`);
    const bytes = Buffer.from(fetched.buffer, fetched.byteOffset, fetched.length);
    const imageType = imageTypeOf(bytes);
    const kind = imageType ? "images" : "documents";
    const file = {
      kind,
      id: `${turn.id}-${at}`,
      name: attachment.name,
      bytes,
      conversation: turn.conversation,
    } as const;
    const path = await cacheFile(settings, file, ledger.store.cluster?.files);
    return { bytes, path, imageType };
  } catch (error) {
    const fault = isSystemError(error) ? new Fault("transient", error.message) : error;
    if (!(fault instanceof Fault) || signal.aborted) throw error;
    const givesUp = fault.kind === "transient" && journal.failingFor >= PATIENCE;
    const what = `The attached file ${oneLine(attachment.name, 60)} could not be fetched`;
    const message = `${what}${givesUp ? ` in ${formatDuration(journal.failingFor)}` : ""}: ${fault.message}`;
    throw new Fault(givesUp ? "permanent" : fault.kind, settings.mask(message), fault);
  }
}

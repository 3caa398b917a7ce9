import { randomUUID } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { basename, isAbsolute } from "node:path";
import { Fault, hasCode, isSystemError, messageOf, StorageError, UserError } from "../../base/errors.ts";
import { formatBytes } from "../../base/text.ts";
import { refuseToRead } from "../../home/guarded-files.ts";
import { expandTilde } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import type { SendContext, SplitContext } from "../outlet.ts";
import { cacheFile, readShared } from "./file-cache.ts";

const MOST_FILES = 20;
const OWN_LINE = /^(?:[-*] )?[*`"']{0,6}MEDIA:[ \t]*[*`"']{0,6}(~?\/.*?|\S+\.\w+)[*`"']{0,6}$/;
/** Models also put it in a sentence, where a path cannot hold spaces. In backticks there, it is being talked about. */
const IN_SENTENCE = /[ \t]MEDIA:(~?\/\S*\w)/g;
const DIRECTIVE = /\[\[(?:audio_as_voice|as_document)\]\]/g;
const KINDS = [
  ["image", /\.(jpe?g|png|webp)$/i],
  ["video", /\.(mp4|mov)$/i],
  ["audio", /\.(mp3|m4a|ogg|opus)$/i],
] as const;

/** JSON data, to be stored in a part. */
export interface OutgoingFile {
  /** Of a copy, so that what is sent is what was checked, however late. */
  path: string;
  name: string;
  kind: "image" | "video" | "audio" | "voice" | "document";
}

/** Takes the `MEDIA:` lines out of a reply. A file that cannot be sent is named in the text, with the reason. */
export async function takeFiles(
  reply: string,
  { settings, sendsFiles, cluster }: Pick<SplitContext, "settings" | "sendsFiles" | "cluster">,
  maxBytes: number,
): Promise<{ text: string; files: OutgoingFile[] }> {
  const { text, paths } = sendsFiles && reply.includes("MEDIA:") ? findPaths(reply) : { text: reply, paths: [] };
  if (paths.length === 0) return { text: reply, files: [] };
  const files: OutgoingFile[] = [];
  const refusals: string[] = [];
  for (const path of paths.slice(0, MOST_FILES)) {
    try {
      const name = basename(path);
      const bytes = await readChecked(expandTilde(path), settings, maxBytes);
      const copy = await cacheFile(settings, { kind: "outgoing", id: randomUUID(), name, bytes }, cluster?.files);
      files.push({ path: copy, name, kind: kindOf(name, reply) });
    } catch (error) {
      if (error instanceof StorageError || !(error instanceof UserError || isSystemError(error))) throw error;
      refusals.push(hasCode(error, "ENOENT", "ENOTDIR") ? `${path} does not exist.` : error.message);
    }
  }
  const notes = refusals.map((why) => `[A file was not sent: ${why}]`);
  if (paths.length > MOST_FILES) notes.push(`[Only ${MOST_FILES} of the ${paths.length} files were tried.]`);
  return { text: [text.replace(DIRECTIVE, "").trim(), ...notes].filter(Boolean).join("\n\n"), files };
}

/** @throws Fault */
export async function readOutgoing({ path, name }: OutgoingFile, { settings, cluster }: SendContext): Promise<Buffer> {
  try {
    return (cluster && (await readShared(settings, path, cluster.files))) ?? (await readFile(path));
  } catch (cause) {
    const kind = hasCode(cause, "ENOENT") ? "permanent" : "transient";
    throw new Fault(kind, `The copy of ${name} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

function findPaths(reply: string): { text: string; paths: string[] } {
  const paths = new Set<string>();
  let isInCode = false;
  const lines = reply.split("\n").flatMap((line) => {
    if (/^\s*(```[^`]*|~~~.*)$/.test(line)) isInCode = !isInCode;
    if (isInCode || !line.includes("MEDIA:")) return [line];
    const path = line.length < 4096 && OWN_LINE.exec(line.replace(DIRECTIVE, "").trim())?.[1];
    if (path) paths.add(path);
    if (path) return [];
    return line.replace(IN_SENTENCE, (_, inner: string) => {
      paths.add(inner);
      return ` ${basename(inner)}`;
    });
  });
  return { text: lines.join("\n"), paths: [...paths] };
}

function kindOf(name: string, reply: string): OutgoingFile["kind"] {
  const [kind] = KINDS.find(([, ending]) => ending.test(name)) ?? [];
  if (!kind || reply.includes("[[as_document]]")) return "document";
  return kind === "audio" && reply.includes("[[audio_as_voice]]") ? "voice" : kind;
}

async function readChecked(path: string, settings: Settings, maxBytes: number): Promise<Buffer> {
  if (!isAbsolute(path) || path.includes("\0")) throw new UserError(`${path} is not an absolute path.`);
  refuseToRead(path, settings);
  const { size } = await stat(path);
  if (size === 0) throw new UserError(`${path} is empty.`);
  if (size > maxBytes)
    throw new UserError(`${path} has ${formatBytes(size)}, and the limit is ${formatBytes(maxBytes)}.`);
  const bytes = await readFile(path);
  // What is too short to be masked would match by chance.
  if (settings.secrets.some((secret) => settings.mask(secret) !== secret && bytes.includes(secret)))
    throw new UserError(`${path} holds one of this profile's secrets.`);
  return bytes;
}

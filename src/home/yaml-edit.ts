import { isDeepStrictEqual } from "node:util";
import { isCollection, isMap, isNode, isPair, isScalar, isSeq, type Node, type YAMLMap, type YAMLSeq } from "yaml";
import { UserError } from "../base/errors.ts";
import { asMapping, isMapping, nest, valueAt } from "../base/records.ts";
import { lineEndingOf } from "./edit.ts";
import { FileError } from "./file-error.ts";
import { parseYaml } from "./yaml.ts";

// Edits are splices of the text, because printing a parsed document would reformat the rest of the file.

type Path = readonly string[];
type Collection = YAMLMap | YAMLSeq;

/** Sets one key, creating its parents. Every other byte stays. */
export function setYamlValue(text: string, file: string, path: Path, value: unknown): string {
  const { data, document } = parseYaml(text, file);
  const { parent, index, rest } = descend(document.contents, path);
  const edited = parent
    ? setIn(text, parent, index, rest, value)
    : appendLines(text, text.length, block(path, value, 0));
  return verified(edited, file, path, withValue(data, path, value));
}

/** Removes one key, with any earlier duplicate that would otherwise take its place. */
export function unsetYamlValue(text: string, file: string, path: Path): string {
  const { data, document } = parseYaml(text, file);
  if (valueAt(data, path) === undefined) return text;
  const { parent, index, rest } = descend(document.contents, path);
  const expected = withValue(data, path, undefined);
  if (!parent || index < 0 || rest.length > 0) throw cannotEdit(file, path);

  // Without its last entry a block would turn into null, which replaces defaults instead of keeping them.
  const above = path.slice(0, -1);
  if (parent.flow || (parent.items.length === 1 && above.length > 0)) {
    return above.length > 0 ? setYamlValue(text, file, above, valueAt(expected, above)) : `${inline(expected)}\n`;
  }
  const [start, end] = spanOf(text, parent.items[index]);
  const lineStart = text.lastIndexOf("\n", start - 1) + 1;
  const afterDash = isMap(parent) && text.slice(lineStart, start).trim() !== "";
  const edited = afterDash
    ? text.slice(0, start) + text.slice(spanOf(text, parent.items[index + 1])[0])
    : text.slice(0, lineStart) + text.slice(endOfLine(text, end));
  const hadTwin = isMap(parent) && parent.items.filter((item) => String(item.key) === path.at(-1)).length > 1;
  return hadTwin ? unsetYamlValue(edited, file, path) : verified(edited, file, path, expected);
}

/** The deepest collection on the path, the entry's index in it (-1 if absent), and the keys beyond. */
function descend(root: unknown, path: Path): { parent: Collection | undefined; index: number; rest: Path } {
  if (!isCollection(root)) return { parent: undefined, index: -1, rest: path };
  const [key = "", ...rest] = path;
  const index = isMap(root)
    ? root.items.findLastIndex((item) => String(item.key) === key)
    : root.items.findIndex((_, at) => String(at) === key);
  if (index < 0) return { parent: root, index, rest: path };
  const child = valueNode(root.items[index]);
  return rest.length > 0 && isCollection(child) ? descend(child, rest) : { parent: root, index, rest };
}

function setIn(text: string, parent: Collection, index: number, rest: Path, value: unknown): string {
  const first = spanOf(text, parent.items[0] ?? parent)[0];
  const indent = first - (text.lastIndexOf("\n", first - 1) + 1);
  if (index < 0) return addEntry(text, parent, rest, value, indent);

  const entry = parent.items[index];
  const old = valueNode(entry);
  const end = spanOf(text, entry)[1];
  const keyEnd = isPair(entry) && isNode(entry.key) ? (entry.key.range?.[1] ?? 0) : undefined;
  const afterColon = keyEnd === undefined ? undefined : text.indexOf(":", keyEnd) + 1;
  if (rest.length > 0 && afterColon !== undefined && !parent.flow) {
    const emptied = text.slice(0, afterColon) + text.slice(Math.max(end, afterColon));
    return appendLines(emptied, endOfLine(emptied, afterColon), block(rest, value, indent + 2));
  }
  const written = inline(nest(rest, value));
  const isOneToken = isCollection(old) ? old.flow : !(isScalar(old) && old.range?.[0] === old.range?.[1]);
  if (afterColon === undefined || isOneToken) return text.slice(0, old?.range?.[0]) + written + text.slice(end);
  return `${text.slice(0, afterColon)} ${written}${text.slice(Math.max(end, afterColon))}`;
}

function addEntry(text: string, parent: Collection, path: Path, value: unknown, indent: number): string {
  const last = parent.items.at(-1);
  const end = last === undefined ? (parent.range?.[0] ?? 0) + 1 : spanOf(text, last)[1];
  const [key = "", ...rest] = path;
  const item = inline(nest(rest, value));
  if (parent.flow) {
    const written = isSeq(parent) ? item : `${inline(key)}: ${item}`;
    return text.slice(0, end) + (last === undefined ? "" : ", ") + written + text.slice(end);
  }
  const lines = isSeq(parent) ? [`${" ".repeat(Math.max(0, indent - 2))}- ${item}`] : block(path, value, indent);
  return appendLines(text, endOfLine(text, end), lines);
}

function valueNode(entry: unknown): Node | undefined {
  const node = isPair(entry) ? entry.value : entry;
  return isNode(node) ? node : undefined;
}

/** From an entry's first character to its last, without the comments and line breaks that follow it. */
function spanOf(text: string, entry: unknown): [number, number] {
  const head = isPair(entry) ? entry.key : entry;
  const start = (isNode(head) && head.range?.[0]) || 0;
  const node = valueNode(entry);
  if (isCollection(node) && !node.flow) return [start, spanOf(text, node.items.at(-1))[1]];
  return [start, start + text.slice(start, node?.range?.[1] ?? start).trimEnd().length];
}

function endOfLine(text: string, from: number): number {
  return text.indexOf("\n", from) + 1 || text.length;
}

function appendLines(text: string, at: number, lines: string[]): string {
  const eol = lineEndingOf(text);
  const lead = at === 0 || text[at - 1] === "\n" ? "" : eol;
  return text.slice(0, at) + lead + lines.join(eol) + eol + text.slice(at);
}

function block(path: Path, value: unknown, indent: number): string[] {
  return path.map((key, depth) => {
    const tail = depth === path.length - 1 ? ` ${inline(value)}` : "";
    return `${" ".repeat(indent + 2 * depth)}${inline(key)}:${tail}`;
  });
}

/** One line that PyYAML reads back as `value`, in a block or a flow. */
function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (isMapping(value)) {
    const entries = Object.entries(value).map(([key, item]) => `${inline(key)}: ${inline(item)}`);
    return `{${entries.join(", ")}}`;
  }
  const isWord = typeof value === "string" && /^[A-Za-z_/][\w./@+-]*(:[\w./@+-]+)*$/.test(value);
  return isWord && parseYaml(value, "").data === value ? value : JSON.stringify(value);
}

/** A copy of `data` with the value set, or removed when it is undefined. */
function withValue(data: unknown, [key, ...rest]: Path, value: unknown): unknown {
  if (key === undefined) return value;
  const child = withValue(valueAt(data, [key]), rest, value);
  if (Array.isArray(data))
    return child === undefined ? data.toSpliced(Number(key), 1) : data.toSpliced(Number(key), 1, child);
  const { [key]: _old, ...others } = asMapping(data);
  return child === undefined ? others : { ...others, [key]: child };
}

/** The safety net under every splice: the new text must mean exactly what was asked for. */
function verified(edited: string, file: string, path: Path, expected: unknown): string {
  try {
    if (isDeepStrictEqual(parseYaml(edited, file).data ?? {}, expected)) return edited;
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
  }
  throw cannotEdit(file, path);
}

function cannotEdit(file: string, path: Path): UserError {
  return new UserError(
    `${path.join(".")} cannot be changed without affecting other settings, usually because of a YAML anchor. ` +
      `Edit ${file} by hand; it is unchanged.`,
  );
}

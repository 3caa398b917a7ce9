import {
  type Alias,
  Composer,
  type CST,
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  visit,
  type YAMLError,
} from "yaml";
import { messageOf } from "../base/errors.ts";
import { MAX_TEXT_FILE_BYTES } from "../base/files.ts";
import type { KeyPath } from "../base/records.ts";
import { isSecretName } from "../base/secrets.ts";
import { FileError, type Place } from "./file-error.ts";
import { INTEGER, PYYAML_SCALARS } from "./yaml-scalars.ts";

// Real files are far below these. Past them, parsing would hold up the gateway or overflow the stack.
const MAX_TOKENS = 200_000;
const MAX_DEPTH = 100;
const MAX_ALIASES = 10_000;
const TOO_DEEP = `YAML nested deeper than ${MAX_DEPTH} levels`;

/** Web pages and input methods put these where a space is meant. To YAML they are letters. */
const ODD = "[\\u00A0\\u2000-\\u200B\\u202F\\u3000\\uFEFF]";
const ODD_SYNTAX = new RegExp(`^ *(-|[\\w.-]+:?)?${ODD}`, "m");
const ODD_KEY = new RegExp(`^${ODD}|${ODD}$`);
const ODD_SPACE_ADVICE = "a no-break or invisible space, usually from pasting; type plain spaces instead";

export interface YamlFile {
  data: unknown;
  document: Document.Parsed;
  /** Things that PyYAML accepts without a word, and that the writer hardly meant. */
  warnings: (Place & { kind: "duplicate" | "number" | "space"; message: string })[];
  /** Where the key is written, or else its nearest parent. */
  locate(path: KeyPath): Place;
}

type Refuse = (offset: number, problem: string) => never;

/** @throws FileError */
export function parseYaml(text: string, file: string): YamlFile {
  const lines = new LineCounter();
  const placeAt = (offset: number): Place => {
    const { line, col } = lines.linePos(offset);
    return { line, column: col };
  };
  const placeOf = (node: unknown): Place => placeAt(offsetOf(node));
  const refuse: Refuse = (offset, problem) => {
    throw new FileError(file, placeAt(offset), problem);
  };

  const composer = new Composer({
    schema: "failsafe",
    customTags: PYYAML_SCALARS,
    merge: true,
    uniqueKeys: false,
    logLevel: "silent",
  });
  const [first, second] = composer.compose(tokensOf(text, lines, refuse), true, text.length);
  // An empty text gives a document too.
  const document = first as Document.Parsed;
  const fault = document.errors[0] ?? document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (fault) refuse(fault.pos[0], `invalid YAML: ${explain(fault, text)}`);
  if (second) refuse(second.range[0], "invalid YAML: a second document starts here; remove the --- line");
  checkExpansion(document, refuse);

  let data: unknown;
  try {
    data = document.toJS({ maxAliasCount: -1 });
  } catch (error) {
    // Such as a merge of something that is no mapping.
    refuse(0, `invalid YAML: ${messageOf(error).split("\n")[0]}`);
  }
  return { data, document, warnings: warningsIn(document, placeOf), locate: (path) => placeOf(nodeAt(document, path)) };
}

function offsetOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}

/** What `Parser.parse` yields, but it stops at a limit. */
function* tokensOf(text: string, lines: LineCounter, refuse: Refuse): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (++count > MAX_TOKENS) refuse(parser.offset, "YAML longer than 200,000 tokens, which is about 25,000 keys");
    // The stack also holds the document and a scalar.
    if (parser.stack.length > MAX_DEPTH + 2) refuse(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

/** Measures the data as its users will walk it, with every alias spelt out. The library's count misses empty lists and long texts. */
function checkExpansion(document: Document, refuse: Refuse): void {
  const anchors = new Map<string, unknown>();
  const targets = new Map<Alias, unknown>();
  let [aliases, values, characters] = [0, 0, 0];
  const walk = (node: unknown, depth: number, via?: Alias): void => {
    const stop = (problem: string): never => refuse(offsetOf(via ?? node), problem);
    if (isPair(node)) {
      for (const part of [node.key, node.value]) walk(part, depth, via);
    } else if (isAlias(node)) {
      // An anchor may be defined again, and an alias means the last one above it.
      if (!via) targets.set(node, anchors.get(node.source));
      if (++aliases > MAX_ALIASES) stop("YAML aliases are used more than 10,000 times, counting those inside others");
      walk(targets.get(node) ?? stop("invalid YAML: put a value that starts with * in quotes"), depth, via ?? node);
    } else if (isNode(node)) {
      if (node.anchor && !via) anchors.set(node.anchor, node);
      if (isScalar(node)) characters += node.source?.length ?? 0;
      if (++values > MAX_TOKENS || characters > MAX_TEXT_FILE_BYTES)
        stop("YAML aliases expand to more than 200,000 values or 4 MiB");
      if (!isCollection(node)) return;
      if (depth > MAX_DEPTH) stop(via ? `${TOO_DEEP}, or an alias that contains itself` : TOO_DEEP);
      for (const item of node.items) walk(item, depth + 1, via);
    }
  };
  walk(document.contents, 1);
}

function warningsIn(document: Document, placeOf: (node: unknown) => Place): YamlFile["warnings"] {
  const warnings: YamlFile["warnings"] = [];
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<string>();
      for (const { key } of items) {
        const name = String(key);
        if (seen.has(name))
          warnings.push({
            ...placeOf(key),
            kind: "duplicate",
            message: `"${name}" appears twice; only this last one counts`,
          });
        if (isScalar(key) && key.source !== "<<") seen.add(name);
      }
    },
    Pair(_, { key, value }) {
      if (isScalar(key) && ODD_KEY.test(key.source ?? ""))
        warnings.push({
          ...placeOf(key),
          kind: "space",
          message: `this key is not read as it looks, since it has ${ODD_SPACE_ADVICE}`,
        });
      if (!isScalar(value) || typeof value.value !== "number" || String(value.value) === value.source) return;
      const isOddBase = /^[-+]?0\d|:/.test(value.source ?? "") && INTEGER.test(value.source ?? "");
      const message = `YAML reads this value as a number${isOddBase ? " in base 8 or 60" : ", which changes its spelling"}; put it in quotes if it is text`;
      if (isOddBase || isSecretName(String(key))) warnings.push({ ...placeOf(value), kind: "number", message });
    },
  });
  return warnings;
}

function explain({ code, message, pos: [from, to] }: YAMLError, text: string): string {
  const lines = text.slice(text.lastIndexOf("\n", from) + 1, text.indexOf("\n", to) + 1 || undefined);
  if (/^```/m.test(lines)) return "remove the ``` lines, which were copied with the text";
  if (ODD_SYNTAX.test(lines)) return `this entry has ${ODD_SPACE_ADVICE}`;
  if (code === "MULTILINE_IMPLICIT_KEY") return "expected `key: value`, with a space after the colon";
  if (code === "BLOCK_AS_IMPLICIT_KEY") return 'check the indentation, and put a value that holds ": " in quotes';
  if (code === "TAG_RESOLVE_FAILED") return "put a value that starts with ! in quotes";
  // Some of the library's messages end in the offending text.
  return message.replace(/(?<! ): .*$|(?<=Invalid escape sequence).*$/s, "");
}

function nodeAt(document: Document, path: KeyPath): unknown {
  let node: unknown = document.contents;
  let found = node;
  for (const key of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.findLast((item) => String(item.key) === String(key)) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    if (node === undefined) break;
    found = pair?.key ?? node;
  }
  return found;
}

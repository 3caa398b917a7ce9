import { parseJsonObject } from "../../../base/json.ts";
import { ERASED, type Erasure } from "../../rows.ts";
import { type Document, documentId, toDocument } from "../documents.ts";
import { spaced, tokenize } from "../words.ts";
import type { Anchor, FedRow, Feed } from "./feed.ts";
import type { IndexFile } from "./file.ts";
import { tag, tagsOf } from "./match.ts";
import { Vocabulary } from "./vocabulary.ts";

/** Removing a message costs about as much as adding this many. */
const COST_OF_REMOVING = 40;
const ALWAYS_REMOVED = 200;
/** A batch bounds memory, and each commit makes a segment that must later be merged. */
const BATCHES_PER_COMMIT = 12;

/** The index must be built anew: it is of another ledger, or that is the quickest way to forget. */
export class Outdated extends Error {}

interface State {
  ledger?: string;
  /** The last step that has been read. */
  anchor?: Anchor;
  messages?: number;
  /** How many messages the batches before this one have removed without a break. */
  removed?: number;
}

/** As it was when this process last committed. It is void once another process has moved the cursor. */
let memo: { vocabulary: Vocabulary; cursor: number } | undefined;

/**
 * Commits once, unless the step `target` is reached or another process is at it. Returns the last step indexed.
 * @throws Outdated
 */
export function advance(file: IndexFile, feed: Feed, target: number): number {
  const cursor = readState(file, feed).anchor?.id ?? 0;
  if (cursor >= target) return cursor;
  const done = file.write(() => {
    const state = readState(file, feed);
    const isKnown = memo?.vocabulary.file === file && memo.cursor === state.anchor?.id;
    const vocabulary = (isKnown && memo?.vocabulary) || new Vocabulary(file);
    memo = undefined;
    const hasRemoved = fill(vocabulary, feed, state, target);
    vocabulary.save();
    file.prepare("UPDATE state SET value = ?").run(JSON.stringify({ ...state, ledger: feed.identity }));
    return { vocabulary, cursor: state.anchor?.id ?? 0, hasRemoved };
  });
  if (!done) return cursor;
  memo = done;
  if (done.hasRemoved) file.flush();
  return done.cursor;
}

/** Moves `state` on by a few batches. Returns whether it has removed anything. */
function fill(vocabulary: Vocabulary, feed: Feed, state: State, target: number): boolean {
  for (let batch = 0; batch < BATCHES_PER_COMMIT; batch++) {
    const rows = feed.after(state.anchor?.id ?? 0);
    const last = rows.at(-1);
    const erasures = rows.filter(({ type }) => type === ERASED);
    // Deletions come at the start of a commit, when all words are saved.
    if (!last || (batch > 0 && erasures.length > 0)) break;
    // They also come first in their batch: the steps that they were about are gone, so any that follow are new.
    const doomed = erasures.flatMap(({ data }) => messagesOf(vocabulary.file, JSON.parse(data)));
    const { messages = 0, removed = 0 } = state;
    if (removed + doomed.length > ALWAYS_REMOVED + messages / COST_OF_REMOVING) throw new Outdated();
    remove(vocabulary, doomed);
    state.messages = messages - doomed.length + add(vocabulary, rows);
    state.anchor = { id: last.id, at: last.at, turn_id: last.turn_id, session: last.session };
    state.removed = last.id >= target ? 0 : removed + doomed.length;
    if (doomed.length > 0 || last.id >= target) return doomed.length > 0;
  }
  return false;
}

function readState(file: IndexFile, feed: Feed): State {
  const state: State | undefined = parseJsonObject(String(file.prepare("SELECT value FROM state").all()[0]?.value));
  if (!state || (state.anchor && (state.ledger !== feed.identity || !feed.knows(state.anchor)))) throw new Outdated();
  return state;
}

function add(vocabulary: Vocabulary, rows: FedRow[]): number {
  const { prepare } = vocabulary.file;
  // FTS5 writes a segment whenever an id is lower than the one before.
  const documents = rows.flatMap(toDocument).sort((a, b) => a.id - b.id);
  for (const document of documents) {
    const { id, session, source, role, at, text } = document;
    const words = spaced(text);
    prepare("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)").run(id, session, source, role, at, text.length, text);
    prepare("INSERT INTO tokens (rowid, text) VALUES (?, ?)").run(id, `${tagsOf(document)} ${words}`);
    vocabulary.note(words);
  }
  return documents.length;
}

function messagesOf(file: IndexFile, { session, steps }: Erasure): number[] {
  if (steps) return steps.map(({ id, at }) => documentId(id, at));
  const rows = file.prepare("SELECT rowid AS id FROM tokens WHERE tokens MATCH ?").all(`"${tag("session", session)}"`);
  return rows.map(({ id }) => Number(id));
}

function remove(vocabulary: Vocabulary, ids: number[]): void {
  const { prepare } = vocabulary.file;
  const theirs = new Set<string>();
  for (const id of ids.sort((a, b) => a - b)) {
    for (const document of prepare("SELECT * FROM messages WHERE id = ?").all(id) as Document[]) {
      const indexed = `${tagsOf(document)} ${spaced(document.text)}`;
      prepare("INSERT INTO tokens (tokens, rowid, text) VALUES ('delete', ?, ?)").run(id, indexed);
      prepare("DELETE FROM messages WHERE id = ?").run(id);
      for (const word of tokenize(document.text)) theirs.add(word);
    }
  }
  vocabulary.sweep(theirs);
}

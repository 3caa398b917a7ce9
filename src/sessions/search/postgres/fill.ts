import { sql } from "kysely";
import type { Db } from "../../../store/store.ts";
import { ERASED, type Erasure } from "../../rows.ts";
import { BATCH_CHARACTERS, BATCH_ROWS, documentId, type SourcedRow, toDocument } from "../documents.ts";
import { isListed, tokenize } from "../words.ts";
import { lexemesOf, TOO_MANY, tokenLine } from "./lexemes.ts";

const WORDS_PER_STATEMENT = 20_000;

/**
 * Indexes the steps that follow `cursor`, a batch of them, and returns the last. Ids rise in the order of commits, so
 * none can turn up behind the cursor. The caller holds the index's lock, and not the ledger's.
 */
export async function fill(tx: Db, cursor: number): Promise<number> {
  const rows = await stepsAfter(tx, cursor);
  // Deletions come first: the steps that they were about are gone, so any that follow are new.
  const erasures = rows.filter(({ type }) => type === ERASED).map(({ data }): Erasure => JSON.parse(data));
  if (erasures.length > 0) await remove(tx, erasures);
  await add(tx, rows);
  const last = rows.at(-1)?.id ?? cursor;
  await sql`update state set cursor = ${last}`.execute(tx);
  return last;
}

async function stepsAfter(tx: Db, cursor: number): Promise<SourcedRow[]> {
  const { rows } = await sql<SourcedRow>`
    with next as (
      select id, at, session, type, case when session is not null or type = ${ERASED} then data else '' end as data
      from steps where id > ${cursor} order by id limit ${BATCH_ROWS}
    ), sized as (select *, sum(octet_length(data)) over (order by id) - octet_length(data) as before from next)
    select id, at, session, type, data, (select source from sessions where key = session) from sized
    where before <= ${BATCH_CHARACTERS} order by id`.execute(tx);
  return rows;
}

async function add(tx: Db, rows: readonly SourcedRow[]): Promise<void> {
  const words = new Set<string>();
  const documents = rows.flatMap(toDocument).sort((a, b) => a.id - b.id);
  const values = documents.map(({ id, session, source, role, at, text }) => {
    const tokens = tokenize(text);
    const distinct = new Set(tokens);
    for (const token of distinct) words.add(token);
    return sql`(${sql.join([id, session, source, role, at, text.length, text, tokenLine(tokens)])},
      array_to_tsvector(string_to_array(${lexemesOf(distinct)}, ' ')))`;
  });
  if (values.length > 0) await sql`insert into messages values ${sql.join(values)}`.execute(tx);
  for (const some of listed(words))
    await sql`insert into words (word) select unnest(${some}::text[]) on conflict do nothing`.execute(tx);
}

/** Removes the messages, and those of their words that no other holds. */
async function remove(tx: Db, erasures: readonly Erasure[]): Promise<void> {
  const sessions = erasures.flatMap(({ session, steps }) => (steps ? [] : session));
  const ids = erasures.flatMap(({ steps = [] }) => steps.map(({ id, at }) => documentId(id, at)));
  const { rows } = await sql<{ word: string }>`
    with gone as (delete from messages where session = any (${sessions}) or id = any (${ids}) returning tokens)
    select distinct string_to_table(tokens, ' ') as word from gone`.execute(tx);
  if (rows.length === 0) return;
  // Each look-up would otherwise read all that was added lately.
  await sql`select gin_clean_pending_list('messages_lexemes')`.execute(tx);
  for (const some of listed(rows.map(({ word }) => word))) {
    await sql`delete from words where word = any (${some}) and not exists (
      select from messages
      where lexemes @@ (quote_literal(word) || ${` | ${TOO_MANY}`})::tsquery and strpos(tokens, ' ' || word || ' ') > 0
      offset 0)`.execute(tx);
  }
}

function* listed(tokens: Iterable<string>): Generator<string[]> {
  const words = [...tokens].filter(isListed);
  for (let at = 0; at < words.length; at += WORDS_PER_STATEMENT) yield words.slice(at, at + WORDS_PER_STATEMENT);
}

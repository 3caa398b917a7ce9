import { type RawBuilder, sql } from "kysely";
import type { Db } from "../../../store/store.ts";
import type { Document } from "../documents.ts";
import { LONGEST_RANKED, type Page, type Shelf } from "../find.ts";
import type { Match } from "../match.ts";
import type { Query } from "../types.ts";
import { candidatesOf, patternOf } from "./lexemes.ts";

// An order by `id + 0`, and `offset 0`, keep the planner from walking a whole table in order, in the hope of early hits.

export function shelfOf(db: Db): Shelf {
  return {
    async findWords(part, isEnding, most) {
      const holders = sql<{ word: string }>`
        select word from words where word like ${isEnding ? `%_${part}` : `%${part}%`} order by id + 0 limit ${most}`;
      return (await holders.execute(db)).rows.map(({ word }) => word);
    },
    page: async (page) => (await select(page).execute(db)).rows,
    async textOf(id) {
      const { rows } = await sql<{ text: string }>`select text from messages where id = ${id}`.execute(db);
      return rows[0]?.text ?? "";
    },
  };
}

function select({ sought, query, isFiltered, edge, count }: Page): RawBuilder<Document> {
  const [beyond, direction] = (query.order === "oldest" ? [">", "asc"] : ["<", "desc"]).map(sql.raw);
  const columns = sql`session, source, role, at, case when size > ${LONGEST_RANKED} then '' else text end as text`;
  if (typeof sought === "string") {
    return sql`select id, ${columns} from messages
      where id ${beyond} ${edge} and ${isWanted(query)} and strpos(text, ${sought}) > 0
      order by id ${direction} limit ${count}`;
  }
  // Candidates are read in order, and only until the page is full.
  return sql`
    select found.id, matched.* from (
      select id + 0 as id from messages
      where lexemes @@ ${candidatesOf(sought)}::tsquery and id + 0 ${beyond} ${edge} and ${!isFiltered || isWanted(query)}
      order by 1 ${direction} offset 0
    ) as found cross join lateral (
      select ${columns} from messages where id = found.id and (${matches(sought)}) offset 0
    ) as matched
    order by found.id ${direction} limit ${count}`;
}

function matches({ groups, without, quoted }: Match): RawBuilder<boolean> {
  const distinct = new Map(groups.map((group) => group.map(patternOf)).map((group) => [group.join(), group]));
  const wanted = sql.join(
    Array.from(distinct.values(), (group) => sql`tokens like any (${group})`),
    sql` and `,
  );
  return quoted
    ? sql`${wanted} and tokens not like all (${without.map(patternOf)}) or tokens like ${patternOf(quoted)}`
    : sql`${wanted}`;
}

function isWanted({
  profile,
  roles = [],
  source,
  exceptSources = [],
  exceptSessions = [],
}: Query): RawBuilder<boolean> {
  return sql`split_part(session, '/', 1) = ${profile} and session != all (${exceptSessions})
    and source != all (${exceptSources}) and ${!source || sql`source = ${source}`}
    and ${roles.length === 0 || sql`role = any (${roles})`}`;
}

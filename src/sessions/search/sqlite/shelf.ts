import type { Document } from "../documents.ts";
import { LONGEST_RANKED, type Shelf } from "../find.ts";
import type { IndexFile } from "./file.ts";
import { expressionOf, filtered } from "./match.ts";

export function shelfOf({ prepare }: IndexFile): Shelf {
  return {
    async findWords(part, isEnding, most) {
      const holders = prepare(`SELECT word FROM trigrams WHERE word GLOB ? LIMIT ${most}`);
      return holders.all(isEnding ? `*?${part}` : `*${part}*`).map(({ word }) => String(word));
    },

    async page({ sought, query, isFiltered, edge, count }) {
      const [beyond, direction] = query.order === "oldest" ? [">", "ASC"] : ["<", "DESC"];
      const isLiteral = typeof sought === "string";
      const match = isLiteral ? undefined : expressionOf(sought);
      const select = prepare(`
        SELECT id, session, source, role, at, iif(size > ${LONGEST_RANKED}, '', messages.text) AS text
        FROM tokens CROSS JOIN messages ON id = tokens.rowid
        WHERE tokens MATCH ? AND tokens.rowid ${beyond} CAST(? AS INTEGER) ${isLiteral ? "AND instr(messages.text, ?)" : ""}
        ORDER BY tokens.rowid ${direction} LIMIT ?`);
      const expression = match && !isFiltered ? match : filtered(match, query);
      return select.all(expression, edge, ...(isLiteral ? [sought] : []), count) as Document[];
    },

    textOf: async (id) => String(prepare("SELECT text FROM messages WHERE id = ?").all(id)[0]?.text),
  };
}

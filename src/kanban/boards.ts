import { UserError } from "../base/errors.ts";
import { didYouMean } from "../base/text.ts";
import { type Board, type Db, DEFAULT_BOARD } from "./types.ts";

const BOARD_SLUG = /^[a-z0-9][a-z0-9_-]{0,63}$/;

/** The default board exists without a row. */
export async function listBoards(db: Db): Promise<Board[]> {
  const rows = await db.selectFrom("boards").selectAll().orderBy("slug").execute();
  const current = rows.find(({ is_current }) => is_current)?.slug ?? DEFAULT_BOARD;
  return [...new Set([DEFAULT_BOARD, ...rows.map(({ slug }) => slug)])].map((slug) => ({
    ...JSON.parse(rows.find((row) => row.slug === slug)?.details ?? "{}"),
    slug,
    is_current: slug === current,
  }));
}

/** The board that is named, or else the current one. */
export async function readBoard(db: Db, named: string | undefined): Promise<Board> {
  const boards = await listBoards(db);
  const wanted = named?.trim().toLowerCase();
  const board = boards.find(({ slug, is_current }) => (wanted ? slug === wanted : is_current));
  if (board) return board;
  const slugs = boards.map(({ slug }) => slug);
  throw new UserError(`There is no board "${named}".${didYouMean(wanted ?? "", slugs)} Boards: ${slugs.join(", ")}.`);
}

export async function saveBoard(tx: Db, { slug, is_current, ...details }: Board): Promise<void> {
  if (!BOARD_SLUG.test(slug)) {
    throw new UserError(
      `"${slug}" cannot name a board. Use up to 64 lower-case letters, digits, - and _, starting with a letter or digit.`,
    );
  }
  const row = { details: JSON.stringify(details), is_current: Number(is_current) };
  if (is_current) await tx.updateTable("boards").set({ is_current: 0 }).execute();
  await tx
    .insertInto("boards")
    .values({ slug, ...row })
    .onConflict((conflict) => conflict.column("slug").doUpdateSet(row))
    .execute();
}

export interface Count {
  board: string;
  status: string;
  assignee: string | null;
  count: number;
  /** When the one that has had this status the longest got it. */
  since: number;
}

export async function countTasks(db: Db): Promise<Count[]> {
  const groups = ["board", "status", "assignee"] as const;
  const rows = await db
    .selectFrom("tasks")
    .select(({ fn }) => [...groups, fn.countAll().as("count"), fn.min("moved_at").as("since")])
    .groupBy(groups)
    .execute();
  return rows.map((row) => ({ ...row, count: Number(row.count), since: Number(row.since) }));
}

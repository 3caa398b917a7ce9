import { Hono } from "hono";
import * as z from "zod";
import { requireNothingLeft } from "../../health/left-behind.ts";
import { unimportedTasks } from "../../hermes/kanban.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { listProfiles } from "../../home/paths.ts";
import { countTasks, listBoards, readBoard } from "../../kanban/boards.ts";
import { createTask, readAssignee } from "../../kanban/create.ts";
import * as moves from "../../kanban/moves.ts";
import { findTask, tasksInOrder, toTask } from "../../kanban/records.ts";
import { type Db, DEFAULT_BOARD, STATUSES, type Status, type Task } from "../../kanban/types.ts";
import { readDossier } from "../../kanban/view.ts";
import { Explainer } from "../../kanban/why.ts";
import { openStore } from "../../store/open.ts";
import { type Call, type DashboardEnv, HttpError, readBody, readQuery, requireStore } from "../context.ts";
import { aimed } from "./aim.ts";
import type { BoardColumn, BoardView } from "./board.types.ts";
import { cardOf, detailOf } from "./board-task.ts";
import { offset, startOfPage } from "./lists.ts";

const IN_A_COLUMN = 15;
const PAGE = 50;
const BY: moves.Mover = { name: "dashboard" };

/** `text` is a reason, a result, a comment or a profile, as the move needs. */
const CHANGES = {
  promote: (tx, task) => moves.promote(tx, task, BY),
  claim: (tx, task) => moves.claim(tx, task, BY),
  archive: (tx, task) => moves.archive(tx, task, BY),
  unblock: (tx, task, text) => moves.unblock(tx, task, BY, text),
  reclaim: (tx, task, text) => moves.reclaim(tx, task, BY, text),
  block: (tx, task, text) => moves.block(tx, task, BY, text),
  complete: (tx, task, result) => moves.complete(tx, task, BY, { result }),
  comment: (tx, task, text) => moves.comment(tx, task, BY, text ?? ""),
  assign: (tx, task, text) => moves.assign(tx, task, BY, readAssignee(text)),
} satisfies Record<string, (tx: Db, task: Task, text: string | undefined) => Promise<Task>>;

const text = z.string().optional();
const change = z.object({ move: z.enum(Object.keys(CHANGES) as (keyof typeof CHANGES)[]), text });
const newTask = z.object({ board: text, title: z.string(), body: text, assignee: text });

async function requireTask(db: Db, id: string): Promise<Task> {
  const task = await findTask(db, id);
  if (!task) throw new HttpError(404, `There is no task "${id}".`);
  return task;
}

/** Open tasks in the order in which they start, and ended ones newest first. */
async function readColumn(db: Db, board: string, status: Status, offset: number, size: number): Promise<Task[]> {
  const inOrder = tasksInOrder(db).where((eb) => eb.and({ board, status }));
  const hasEnded = status === "done" || status === "archived";
  const query = hasEnded ? inOrder.clearOrderBy().orderBy("moved_at", "desc").orderBy("position", "desc") : inOrder;
  return (await query.limit(size).offset(offset).execute()).map(toTask);
}

async function readDetail(c: Call, id: string): Promise<Response> {
  const { read } = await requireStore(c);
  const { root } = c.var.home;
  const detail = detailOf(await readDossier(read, root, await requireTask(read, id)), root, c.var.mask);
  return c.json({ ...detail, why: aimed(c.var.site, undefined, detail.why) });
}

export const board = new Hono<DashboardEnv>()
  .get("/", async (c) => {
    const query = readQuery(c, z.object({ board: text, status: z.enum(STATUSES).optional(), offset }));
    const { root } = c.var.home;
    const db = (await c.var.site.store())?.read;
    const size = query.status ? PAGE : IN_A_COLUMN;
    const isImportPending = (await unimportedTasks(root, db)).length > 0;
    const common = { profiles: listProfiles(root), size, isImportPending };
    if (!db)
      return c.json<BoardView>({ ...common, offset: 0, board: DEFAULT_BOARD, boards: [DEFAULT_BOARD], columns: [] });

    const { slug } = await readBoard(db, query.board);
    const counts = (await countTasks(db)).filter(({ board }) => board === slug);
    const countOf = (status: Status): number =>
      counts.reduce((sum, each) => sum + (each.status === status ? each.count : 0), 0);
    const start = query.status ? startOfPage(query.offset, countOf(query.status), size) : 0;
    const explainer = new Explainer(db, root);
    const columns: BoardColumn[] = [];
    for (const status of STATUSES) {
      const count = countOf(status);
      const isShown = count > 0 && (query.status ? status === query.status : status !== "archived");
      const tasks: BoardColumn["tasks"] = [];
      for (const task of isShown ? await readColumn(db, slug, status, start, size) : [])
        tasks.push({ ...cardOf(task), stuck: (await explainer.stuck(task))[0] });
      columns.push({ status, count, tasks });
    }
    const boards = (await listBoards(db)).map((each) => each.slug);
    return c.json<BoardView>({ ...common, offset: start, board: slug, boards, columns });
  })
  .post("/tasks", async (c) => {
    const { site, home } = c.var;
    const { board, ...typed } = await readBody(c, newTask);
    const place = ledgerOf(home);
    await requireNothingLeft(place);
    // The first task creates the ledger, as it does on the command line.
    if (!(await site.store())) await (await openStore(place)).close();
    const { task } = await (await requireStore(c)).write(async (tx) =>
      createTask(tx, await readBoard(tx, board), {
        ...{ ...typed, body: typed.body || undefined, created_by: BY.name },
        ...{ workspace_kind: "scratch", skills: [], parents: [] },
      }),
    );
    return c.json(cardOf(task), 201);
  })
  .get("/tasks/:id", (c) => readDetail(c, c.req.param("id")))
  .post("/tasks/:id", async (c) => {
    const id = c.req.param("id");
    const { move, text } = await readBody(c, change);
    await (await requireStore(c)).write(async (tx) => CHANGES[move](tx, await requireTask(tx, id), text || undefined));
    return readDetail(c, id);
  });

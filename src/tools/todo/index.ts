import * as z from "zod";
import { UserError } from "../../base/errors.ts";
import type { Todo } from "../../sessions/records.ts";
import { defineTool } from "../define.ts";
import type { ToolDefinition } from "../types.ts";

const STATUSES = ["pending", "in_progress", "completed", "cancelled"] as const;
const MAX_ITEMS = 256;

const item = z.object({
  id: z.preprocess((id) => (typeof id === "number" ? String(id) : id), z.string()),
  content: z.string().max(4000).optional(),
  status: z.enum(STATUSES).optional(),
});

function apply(list: Todo[], changes: z.output<typeof item>[]): Todo[] {
  const byId = new Map(list.map((todo) => [todo.id, todo]));
  for (const { id, ...given } of changes) {
    const content = given.content ?? byId.get(id)?.content;
    if (!content) throw new UserError(`The new item "${id}" needs content. The list is unchanged.`);
    byId.set(id, { id, content, status: given.status ?? byId.get(id)?.status ?? "pending" });
  }
  if (byId.size > MAX_ITEMS) throw new UserError(`A list holds at most ${MAX_ITEMS} items. The list is unchanged.`);
  return [...byId.values()];
}

export const tools: readonly ToolDefinition[] = [
  defineTool({
    name: "todo",
    safeToRepeat: true,
    alone: true,
    description: "Keep this session's task list, for work of several steps. With no arguments it reads the list.",
    args: z.object({
      todos: z.array(item).optional(),
      merge: z.boolean().default(false).describe("Update items by id and add new ones, instead of replacing the list."),
    }),
    async run({ todos: changes, merge }, { turn }) {
      const todos = await turn.todos(changes && ((list) => apply(merge ? list : [], changes)));
      const counts = STATUSES.map((status) => [status, todos.filter((todo) => todo.status === status).length]);
      return { todos, summary: { total: todos.length, ...Object.fromEntries(counts) } };
    },
  }),
];

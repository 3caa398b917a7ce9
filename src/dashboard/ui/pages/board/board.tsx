import { useState } from "preact/hooks";
import type { BoardColumn, BoardView } from "../../../api/board.types.ts";
import {
  Button,
  Card,
  capital,
  Empty,
  href,
  Loaded,
  Notice,
  PageHeader,
  type PageProps,
  Select,
  setQuery,
  Time,
  useApi,
  useProfile,
} from "../../kit/index.ts";
import { Pages } from "../parts.tsx";
import { NewTask } from "./forms.tsx";
import { Task } from "./task.tsx";

/** The others appear once they hold a task. */
const ALWAYS = ["ready", "running", "done"];

/** The way out is on the task's own page. */
const withoutCommand = (cause: string): string => cause.replace(/(?<=\.) [^.`]*`kerux .*| \(`kerux .*/s, "");

export function Board({ parts: [id], query }: PageProps) {
  return id ? <Task key={id} id={id} /> : <Columns query={query} />;
}

function Columns({ query: { board, status = "", offset } }: Pick<PageProps, "query">) {
  const view = useApi<BoardView>("/api/board", {
    query: { profile: useProfile(), board, status, offset },
    live: true,
    every: 10_000,
  });
  const [isAdding, setAdding] = useState(false);
  const { data } = view;
  const filled = data?.columns.filter(({ count }) => count > 0) ?? [];
  const statuses = filled.map(({ status, count }) => ({ value: status, label: `${capital(status)} (${count})` }));
  return (
    <>
      <PageHeader title="Board" lead="Tasks that profiles work on, shared by all of them.">
        {data && data.boards.length > 1 && (
          <Select
            label="Board"
            value={data.board}
            choices={data.boards.map((value) => ({ value, label: value }))}
            onChange={(board) => setQuery({ board, status: "", offset: "" })}
          />
        )}
        {(filled.length > 0 || status) && (
          <Select
            label="Column"
            value={status}
            choices={[{ value: "", label: "All columns" }, ...statuses]}
            onChange={(status) => setQuery({ status, offset: "" })}
          />
        )}
        <Button kind="primary" icon="plus" disabled={!data} onClick={() => setAdding(true)}>
          New task
        </Button>
      </PageHeader>
      {data?.isImportPending && (
        <Notice>Hermes's board has open tasks that are not here. `kerux import` brings them.</Notice>
      )}
      <Loaded from={view}>
        {({ columns, offset, size, board }) => {
          const shown = columns.filter((column) =>
            status ? column.status === status : column.tasks.length > 0 || ALWAYS.includes(column.status),
          );
          if (shown.every(({ count }) => count === 0))
            return (
              <Card flush>
                <Empty icon="board" title={filled.length > 0 ? "No tasks here" : "No tasks yet"}>
                  A task that has an assignee is started by that profile's gateway.
                </Empty>
              </Card>
            );
          return (
            <>
              <div class="board">
                {shown.map((column) => (
                  <Column key={column.status} {...{ column, board }} isAlone={!!status} />
                ))}
              </div>
              {status && <Pages page={{ offset, size, total: shown[0]?.count ?? 0 }} />}
            </>
          );
        }}
      </Loaded>
      {isAdding && data && <NewTask board={data.board} profiles={data.profiles} onClose={() => setAdding(false)} />}
    </>
  );
}

function Column({
  column: { status, count, tasks },
  board,
  isAlone,
}: {
  column: BoardColumn;
  board: string;
  isAlone: boolean;
}) {
  return (
    <section class="board-column" aria-label={capital(status)}>
      <h2>
        {capital(status)} <span class="muted">{count.toLocaleString("en")}</span>
      </h2>
      {tasks.map(({ id, title, assignee, priority, movedAt, stuck }) => (
        <a key={id} class="task" href={href(["board", id])}>
          <strong class="clip two">{title}</strong>
          {stuck && <span class="clip two small toned warn">{withoutCommand(stuck)}</span>}
          <span class="muted small">
            {assignee ?? "unassigned"} · {priority !== 0 && `priority ${priority} · `}
            <Time at={movedAt} />
          </span>
        </a>
      ))}
      {count > tasks.length && !isAlone && (
        <a class="button small" href={href(["board"], { board, status })}>
          Show all {count.toLocaleString("en")}
        </a>
      )}
    </section>
  );
}

import { useState } from "preact/hooks";
import type { TaskCard, TaskDetail } from "../../../api/board.types.ts";
import {
  api,
  Badge,
  Button,
  Card,
  capital,
  Disclosure,
  duration,
  Facts,
  Field,
  href,
  Loaded,
  Markdown,
  Notice,
  PageHeader,
  Prose,
  Time,
  useAction,
  useApi,
} from "../../kit/index.ts";
import { Moves } from "./moves.tsx";
import { Status } from "./status.tsx";

export function Task({ id }: { id: string }) {
  const path = `/api/board/tasks/${encodeURIComponent(id)}`;
  const detail = useApi<TaskDetail>(path, { live: true, every: 10_000 });
  const { data } = detail;
  async function change(move: string, text: unknown): Promise<void> {
    await api(path, { body: { move, text } });
    detail.reload();
  }
  const back = { href: href(["board"], { board: data?.board }), label: "Board" };
  return (
    <>
      <PageHeader title={data?.title ?? "Task"} badge={data && <Status status={data.status} />} back={back}>
        {data && <Moves task={data} onMove={change} />}
      </PageHeader>
      <Loaded from={detail}>
        {(task) => (
          <>
            {task.why.length > 0 && (
              <Notice tone="warn" title="Why it is not running">
                {task.why.map((cause) => (
                  <p key={cause}>
                    <Prose text={cause} />
                  </p>
                ))}
              </Notice>
            )}
            <div class="columns">
              <div class="stack">
                {task.body && (
                  <Card title="Task">
                    <Markdown text={task.body} />
                  </Card>
                )}
                {task.result && (
                  <Card title="Result">
                    <Markdown text={task.result} />
                  </Card>
                )}
                <Comments task={task} onComment={(text) => change("comment", text)} />
              </div>
              <div class="stack">
                <About task={task} />
                {task.runs.length > 0 && <Runs task={task} />}
              </div>
            </div>
            {task.isCut && (
              <Notice>{`Long lists show only their latest entries. \`kerux kanban show ${id}\` has all.`}</Notice>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function About({ task }: { task: TaskDetail }) {
  const links = (tasks: TaskCard[]) =>
    tasks.length > 0 &&
    tasks.map(({ id, title, status }) => (
      <p key={id}>
        <a href={href(["board", id])}>{title}</a> <Status status={status} />
      </p>
    ));
  const created = (
    <>
      <Time at={task.createdAt} />
      {task.createdBy && ` by ${task.createdBy}`}
    </>
  );
  return (
    <Card title="About">
      <Facts
        items={[
          [
            "Id",
            <span key="id" class="mono">
              {task.id}
            </span>,
          ],
          ["Assignee", task.assignee ?? "nobody"],
          ["Priority", task.priority],
          ["Created", created],
          ["Workspace", task.workspace],
          ["Skills", task.skills.join(", ")],
          ["Failures", task.failures > 0 && `${task.failures} in a row. ${task.lastFailure ?? ""}`],
          ["Parents", links(task.parents)],
          ["Children", links(task.children)],
        ]}
      />
      <Disclosure summary="History">
        {task.events.map(({ at, kind, detail }, index) => (
          <p key={index} class="small lines">
            <strong>{kind}</strong> <Time at={at} /> <span class="muted">{detail}</span>
          </p>
        ))}
      </Disclosure>
    </Card>
  );
}

function Runs({ task }: { task: TaskDetail }) {
  return (
    <Card title="Runs" flush>
      <ul class="list">
        {task.runs.toReversed().map(({ id, turnId, profile, outcome, at, endedAt, text }) => (
          <li key={id} class="stack tight">
            <div class="row">
              <Badge tone={outcome === "completed" ? "good" : outcome ? "warn" : "busy"}>
                {capital(outcome?.replace("_", " ") ?? "running")}
              </Badge>
              <span class="muted small grow">
                {profile ?? "by hand"}, <Time at={at} />
                {endedAt !== null && endedAt > at && `, took ${duration(endedAt - at)}`}
              </span>
              {turnId && <a href={href(["inbox", turnId])}>Its turn</a>}
            </div>
            {text && <p class="lines">{text}</p>}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Comments({ task, onComment }: { task: TaskDetail; onComment(text: string): Promise<void> }) {
  const [text, setText] = useState("");
  const add = useAction(() => onComment(text).then(() => setText("")));
  return (
    <Card title="Comments">
      {task.comments.map(({ at, author, body }, index) => (
        <div key={index}>
          <p class="small">
            <strong>{author}</strong>{" "}
            <span class="muted">
              <Time at={at} />
            </span>
          </p>
          <Markdown text={body} />
        </div>
      ))}
      <form
        class="stack tight"
        onSubmit={(event) => {
          event.preventDefault();
          add.run();
        }}
      >
        <Field label="Add a comment" hint="The task's next worker reads it.">
          {(id) => (
            <textarea id={id} required rows={2} value={text} onInput={(event) => setText(event.currentTarget.value)} />
          )}
        </Field>
        <div class="row">
          <Button type="submit" busy={add.busy}>
            Comment
          </Button>
        </div>
      </form>
    </Card>
  );
}

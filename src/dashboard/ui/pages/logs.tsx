import { useEffect, useState } from "preact/hooks";
import type { LogLine, LogUpdate } from "../../api/logs.types.ts";
import {
  Button,
  Card,
  dateAndTime,
  Empty,
  href,
  Loaded,
  PageHeader,
  type PageProps,
  Prose,
  plural,
  SearchBox,
  Select,
  setQuery,
  type Tone,
  timeFormat,
  useProfile,
} from "../kit/index.ts";
import { useStream } from "../lib/use-stream.ts";
import { Filter } from "./parts.tsx";

const STEP = 200;
const MOST = 2000;
const TONES: Record<LogLine["level"], Tone> = { debug: "plain", info: "plain", warn: "warn", error: "bad" };
const LEVELS = [
  { value: "", label: "All levels" },
  { value: "info", label: "Info and worse" },
  { value: "warn", label: "Warnings and errors" },
  { value: "error", label: "Errors" },
];
const clock = timeFormat({
  month: "short",
  day: "2-digit",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

interface Tail {
  lines: LogLine[];
  hasEarlier: boolean;
}

export function Logs({ query: { q, level = "", turn = "" } }: PageProps) {
  const [limit, setLimit] = useState(STEP);
  const [tail, setTail] = useState<Tail>();
  const [isPaused, setPaused] = useState(false);
  /** What stays on show during a pause. Another question gets a fresh answer. */
  const [held, setHeld] = useState<Tail>();
  const [answered, setAnswered] = useState<string>();
  const query = { profile: useProfile(), text: q, level, turn, lines: limit };
  const question = JSON.stringify(query);
  useEffect(() => setLimit(STEP), [q, level, turn]);

  const stream = useStream<LogUpdate>("/api/logs", query, ({ lines = [], hasEarlier }) => {
    if (hasEarlier === undefined)
      return setTail((old) => {
        const all = [...(old?.lines ?? []), ...lines];
        return { lines: all.slice(-limit), hasEarlier: !!old?.hasEarlier || all.length > limit };
      });
    setTail({ lines, hasEarlier });
    if (answered !== question) setHeld({ lines, hasEarlier });
    setAnswered(question);
  });

  function toggle(): void {
    setHeld(tail);
    setPaused(!isPaused);
  }

  const shown = isPaused ? held : tail;
  return (
    <>
      <PageHeader title="Logs" lead={isPaused ? "Paused." : "Newest first. New lines appear as they are written."}>
        <Button icon={isPaused ? "play" : "pause"} onClick={toggle}>
          {isPaused ? "Follow" : "Pause"}
        </Button>
      </PageHeader>
      <div class="row">
        <Filter label="Filter by text" value={q} />
        <SearchBox
          label="Turn or delivery id"
          value={turn}
          onChange={(turn) => setQuery({ turn }, { replace: true })}
        />
        <Select label="Level" value={level} choices={LEVELS} onChange={(level) => setQuery({ level })} />
      </div>
      <Loaded from={{ data: shown, error: stream.error, loading: false, reload: stream.retry }} label="Reading the log">
        {({ lines, hasEarlier }) => (
          <Card flush>
            {lines.length > 0 ? (
              <ul class="list log" aria-label="Log lines">
                {lines.toReversed().map((line) => (
                  <Line key={line.id} line={line} />
                ))}
              </ul>
            ) : q || level || turn ? (
              <Empty icon="search" title="No line matches">
                One that does will appear here.
              </Empty>
            ) : (
              <Empty icon="logs" title="Nothing is logged yet">
                A gateway writes this log: `kerux gateway run`.
              </Empty>
            )}
            {hasEarlier && (
              <div class="pager">
                <span class="muted small grow">
                  The latest {plural(lines.length, "line")}.
                  {limit >= MOST && <Prose text=" Narrow the filter, or use `kerux logs`." />}
                </span>
                {limit < MOST && (
                  <Button small busy={answered !== question} onClick={() => setLimit(Math.min(MOST, limit * 2))}>
                    Show earlier lines
                  </Button>
                )}
              </div>
            )}
          </Card>
        )}
      </Loaded>
    </>
  );
}

function Line({ line: { time, level, msg, turn, fields } }: { line: LogLine }) {
  const at = Date.parse(time);
  return (
    <li>
      <time class="muted" dateTime={time} title={dateAndTime(at)}>
        {clock(at)}
      </time>
      <strong class={`toned ${TONES[level]}`}>{level}</strong>
      <p class="lines">
        {msg} {turn && <a href={href(["inbox", turn])}>{turn}</a>}
        {fields.map(([name, value]) => (
          <span key={name} class="muted">{` ${name}=${value}`}</span>
        ))}
      </p>
    </li>
  );
}

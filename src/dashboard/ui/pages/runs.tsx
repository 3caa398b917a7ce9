import { useState } from "preact/hooks";
import type { RunList, RunRow } from "../../api/schedules.types.ts";
import {
  Badge,
  Card,
  type Column,
  capital,
  duration,
  Empty,
  href,
  Loaded,
  Pager,
  Prose,
  Table,
  Time,
  type Tone,
  useApi,
  useProfile,
} from "../kit/index.ts";

const TONES: Record<RunRow["status"] | NonNullable<RunRow["delivery"]>, Tone> = {
  ...{
    queued: "busy",
    running: "busy",
    waiting: "warn",
    ok: "good",
    error: "bad",
    cancelled: "plain",
    skipped: "warn",
  },
  ...{ delivered: "good", owed: "warn", failed: "bad", silent: "plain", local: "plain" },
};

function columnsFor(job: string | undefined): Column<RunRow>[] {
  const main = ({ turn_id, name, trigger, reason, missed, delivery_error }: RunRow) => (
    <>
      <a class="row-link" href={href(["inbox", turn_id])}>
        {job ? { schedule: "On schedule", webhook: "By a webhook", manual: "By hand" }[trigger] : name}
      </a>
      {[reason, delivery_error && `Delivery: ${delivery_error}`, missed].map(
        (note) =>
          note && (
            <p key={note} class="clip two small muted">
              <Prose text={note} />
            </p>
          ),
      )}
    </>
  );
  return [
    { title: job ? "Started" : "Job", kind: "main", cell: main },
    { title: "Run", cell: ({ status }) => <Badge tone={TONES[status]}>{capital(status)}</Badge> },
    {
      title: "Delivery",
      cell: ({ delivery }) => delivery && <Badge tone={TONES[delivery]}>{capital(delivery)}</Badge>,
    },
    { title: "Took", kind: "number", phone: "hidden", cell: ({ ms }) => ms !== undefined && duration(ms) },
    { title: "When", phone: "bare", cell: ({ at }) => <Time at={at} /> },
  ];
}

/** Of one job, or of all. */
export function Runs({ job }: { job?: string }) {
  const [offset, setOffset] = useState(0);
  const list = useApi<RunList>("/api/schedules/runs", { query: { profile: useProfile(), job, offset }, live: true });
  return (
    <Card title={job ? "Runs" : "Latest runs"} flush>
      <Loaded from={list}>
        {({ runs, size, hasMore }) => (
          <>
            {runs.length > 0 ? (
              <Table label="Runs" columns={columnsFor(job)} rows={runs} keyOf={({ turn_id }) => turn_id} />
            ) : (
              <Empty icon="clock" title="No runs yet">
                “Run now” tries a job without changing its schedule.
              </Empty>
            )}
            <Pager
              onPrevious={offset > 0 ? () => setOffset(offset - size) : undefined}
              onNext={hasMore ? () => setOffset(offset + size) : undefined}
            />
          </>
        )}
      </Loaded>
    </Card>
  );
}

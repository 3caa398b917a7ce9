import type { JobDetail, JobList, JobRow } from "../../api/schedules.types.ts";
import {
  api,
  Badge,
  Button,
  Card,
  Code,
  type Column,
  capital,
  Empty,
  Facts,
  href,
  Loaded,
  Notice,
  PageHeader,
  type PageProps,
  Table,
  Time,
  type Tone,
  toast,
  useAction,
  useApi,
  useProfile,
} from "../kit/index.ts";
import { Filter, Pages, Warnings } from "./parts.tsx";
import { Runs } from "./runs.tsx";

const TONES: Record<string, Tone> = { scheduled: "good", invalid: "bad", error: "bad" };
const OUTCOMES: Record<string, [Tone, string]> = {
  ok: ["good", "ok"],
  error: ["bad", "failed"],
  delivery_failed: ["bad", "ran, not delivered"],
};

const jobPath = (id: string): string => `/api/schedules/jobs/${encodeURIComponent(id)}`;

const State = ({ job: { state } }: { job: JobRow }) => <Badge tone={TONES[state] ?? "plain"}>{capital(state)}</Badge>;

function LastRun({ job: { lastAt, lastStatus } }: { job: JobRow }) {
  const [tone, outcome] = OUTCOMES[lastStatus ?? ""] ?? ["plain", lastStatus];
  return (
    <>
      <Time at={lastAt} />
      {lastAt && outcome && <span class={`toned ${tone}`}>, {outcome}</span>}
    </>
  );
}

function Actions({ job, small = false, onChange }: { job: JobRow; small?: boolean; onChange(): void }) {
  const post = { query: { profile: useProfile() }, body: {} };
  const { id, name, state, enabled } = job;
  const toggle = useAction(async () => {
    await api(`${jobPath(id)}/${enabled ? "pause" : "resume"}`, post);
    toast(`${enabled ? "Paused" : "Resumed"} “${name}”.`);
    onChange();
  });
  const start = useAction(async () => {
    const { byGateway } = await api<{ byGateway: boolean }>(`${jobPath(id)}/run`, post);
    toast(`Started “${name}”${byGateway ? "" : " in the dashboard, since no gateway is running"}.`);
  });
  const verb = enabled ? "Pause" : "Resume";
  return (
    <>
      {state !== "completed" && state !== "error" && (
        <Button small={small} aria-label={`${verb} ${name}`} busy={toggle.busy} onClick={() => toggle.run()}>
          {verb}
        </Button>
      )}
      {state !== "invalid" && (
        <Button small={small} icon="play" aria-label={`Run now: ${name}`} busy={start.busy} onClick={() => start.run()}>
          Run now
        </Button>
      )}
    </>
  );
}

function columnsFor(onChange: () => void): Column<JobRow>[] {
  const main = ({ id, name, schedule, problem, warnings: [warning] }: JobRow) => (
    <>
      <a class="row-link clip" href={href(["schedules", id])}>
        {name}
      </a>
      <p class={`clip two small toned ${problem ? "bad" : "plain"}`}>{problem ?? schedule}</p>
      {warning && <p class="clip two small toned warn">{warning}</p>}
    </>
  );
  return [
    { title: "Job", kind: "main", cell: main },
    { title: "State", phone: "bare", cell: (job) => <State job={job} /> },
    { title: "Next", cell: ({ nextAt }) => nextAt && <Time at={nextAt} /> },
    { title: "Last", cell: (job) => <LastRun job={job} /> },
    {
      title: "Actions",
      kind: "actions",
      cell: (job) => (
        <span class="job-actions">
          <Actions small {...{ job, onChange }} />
        </span>
      ),
    },
  ];
}

export function Schedules({ parts: [id], query }: PageProps) {
  return id ? <Job key={id} id={id} /> : <List query={query} />;
}

function List({ query: { q, offset } }: Pick<PageProps, "query">) {
  const list = useApi<JobList>("/api/schedules", { query: { profile: useProfile(), text: q, offset }, every: 3000 });
  return (
    <>
      <PageHeader title="Schedules" lead="Jobs that run by the clock.">
        <Filter label="Filter jobs" value={q} />
      </PageHeader>
      <Loaded from={list}>
        {({ jobs, faults }) => (
          <>
            <Warnings texts={faults} />
            <Card flush>
              {jobs.total > 0 ? (
                <Table label="Jobs" columns={columnsFor(list.reload)} rows={jobs.items} keyOf={({ id }) => id} />
              ) : (
                <Empty icon="schedules" title={q ? "No job matches" : "No jobs yet"}>
                  Ask the agent for one in a chat, or use `kerux cron create`.
                </Empty>
              )}
              <Pages page={jobs} />
            </Card>
            {jobs.total > 0 && <Runs />}
          </>
        )}
      </Loaded>
    </>
  );
}

function Job({ id }: { id: string }) {
  const detail = useApi<JobDetail>(jobPath(id), { query: { profile: useProfile() }, every: 3000 });
  const { data } = detail;
  return (
    <>
      <PageHeader
        title={data?.name ?? "Job"}
        badge={data && <State job={data} />}
        back={{ href: href(["schedules"]), label: "Schedules" }}
      >
        {data && <Actions job={data} onChange={detail.reload} />}
      </PageHeader>
      <Loaded from={detail}>
        {(job) => (
          <>
            {job.problem && (
              <Notice tone="bad" title="It cannot run">
                {job.problem}
              </Notice>
            )}
            <Warnings texts={[...job.faults, ...job.warnings]} />
            <Card>
              <Facts
                items={[
                  ["Schedule", !job.problem && job.schedule],
                  ["Next run", job.nextAt && <Time at={job.nextAt} />],
                  ["Last run", <LastRun key="last" job={job} />],
                  ["Error", job.lastError],
                  ["Not delivered", job.lastDeliveryError],
                  ["Repeats", job.repeats],
                  ["Delivers to", job.deliver],
                  ["Skills", job.skills],
                  ["Script", job.script],
                  ["Model", job.model],
                  [
                    "Id",
                    <span key="id" class="mono">
                      {job.id}
                    </span>,
                  ],
                ]}
              />
              {job.prompt && <Code text={job.prompt} label="the prompt" />}
            </Card>
          </>
        )}
      </Loaded>
      <Runs job={data?.id ?? id} />
    </>
  );
}

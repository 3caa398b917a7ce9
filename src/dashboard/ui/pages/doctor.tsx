import { useEffect, useState } from "preact/hooks";
import type { DoctorState, Offer, Proposal, RepairOutcome, ShownFinding } from "../../api/doctor.types.ts";
import {
  api,
  Badge,
  Button,
  Card,
  capital,
  confirm,
  Diff,
  Disclosure,
  Empty,
  Facts,
  Loaded,
  Loading,
  Notice,
  PageHeader,
  type PageProps,
  Prose,
  Time,
  type Tone,
  useAction,
  useApi,
} from "../kit/index.ts";

const FRESH_MS = 60_000;
const TONES: Record<ShownFinding["severity"], Tone> = { error: "bad", warning: "warn", info: "plain" };

const keyOf = ({ id, profile, subject }: ShownFinding): string => `${id} ${profile} ${subject}`;

interface Result {
  title: string;
  fixed: boolean;
  note: string;
}

export function Doctor({ query }: PageProps) {
  const [isRunning, setRunning] = useState(true);
  const [result, setResult] = useState<Result>();
  const state = useApi<DoctorState>("/api/doctor", { every: isRunning ? 400 : 10_000 });
  const { report, running, error } = state.data ?? {};
  useEffect(() => setRunning(!!running), [running]);

  const examine = useAction(async (deep: boolean) => {
    await api("/api/doctor/examine", { body: { deep } });
    state.reload();
  });
  const isKnown = state.data !== undefined;
  useEffect(() => {
    // A deep report was paid for, and stays until someone asks for another.
    if (isKnown && !running && (!report || (!report.deep && Date.now() - report.at > FRESH_MS))) examine.run(false);
  }, [isKnown]);

  async function examineDeeply(): Promise<void> {
    const body =
      "It makes one real call to each model, which your provider may charge for, and reads every page of large databases, which can take minutes.";
    if (await confirm({ title: "Run the deep checks?", body, action: "Run them" })) examine.run(true);
  }

  function onResult(result: Result): void {
    setResult(result);
    state.reload();
    scrollTo(0, 0);
  }

  const progress = running && `Examining ${running.progress}`.trim();
  const findings = report?.findings.filter(({ profile }) => !query.profile || !profile || profile === query.profile);
  return (
    <>
      <PageHeader title="Doctor" lead={report && <Lead report={report} progress={progress} />}>
        <Button disabled={running?.deep} onClick={examineDeeply}>
          Deep checks…
        </Button>
        <Button icon="retry" busy={!!running || examine.busy} onClick={() => examine.run(false)}>
          Examine again
        </Button>
      </PageHeader>
      {result && <RepairResult result={result} onDismiss={() => setResult(undefined)} />}
      {!!report?.more && <Notice>{`${report.more} lesser findings are left out. \`kerux doctor\` lists all.`}</Notice>}
      {error && (
        <Notice tone="bad" title="The examination failed">
          {error}
        </Notice>
      )}
      <Loaded from={state}>
        {() =>
          report && findings ? (
            <Findings findings={findings} notChecked={report.notChecked} onResult={onResult} />
          ) : (
            !error && <Loading label={progress ?? "Examining"} />
          )
        }
      </Loaded>
    </>
  );
}

function Lead({ report, progress }: { report: NonNullable<DoctorState["report"]>; progress: string | undefined }) {
  if (progress) return <>{progress}…</>;
  return (
    <>
      {report.verdict} {report.passed} {report.deep ? "Examined in depth" : "Examined"} <Time at={report.at} />.
    </>
  );
}

function RepairResult({ result, onDismiss }: { result: Result; onDismiss(): void }) {
  const { fixed, title, note } = result;
  const dismiss = <Button small kind="quiet" icon="close" aria-label="Dismiss" onClick={onDismiss} />;
  return (
    <Notice tone={fixed ? "good" : "warn"} title={`${fixed ? "Repaired" : "Still there"}: ${title}`} action={dismiss}>
      {note}
    </Notice>
  );
}

interface Reporting {
  onResult(result: Result): void;
}

function Findings({ findings, notChecked, onResult }: Reporting & { findings: ShownFinding[]; notChecked: string[] }) {
  const problems = findings.filter(({ severity }) => severity !== "info");
  const notes = findings.filter(({ severity }) => severity === "info");
  return (
    <>
      {problems.length === 0 && (
        <Card flush>
          <Empty icon="ok" title="The doctor found no problem" />
        </Card>
      )}
      {problems.map((finding) => (
        <Card
          key={keyOf(finding)}
          title={
            <span class="finding-title">
              <Badge tone={TONES[finding.severity]}>{capital(finding.severity)}</Badge> {finding.title}
            </span>
          }
          actions={<code>{finding.id}</code>}
        >
          <Details finding={finding} onResult={onResult} />
        </Card>
      ))}
      {notes.length > 0 && (
        <Card title="For information" flush>
          <ul class="list">
            {notes.map((finding) => (
              <li key={keyOf(finding)}>
                <Disclosure summary={finding.title} open={!!finding.repair}>
                  <Details finding={finding} onResult={onResult} />
                </Disclosure>
              </li>
            ))}
          </ul>
        </Card>
      )}
      {notChecked.length > 0 && (
        <Card title="Not checked" flush>
          <ul class="list">
            {notChecked.map((line) => (
              <li key={line} class="lines">
                <Prose text={line} />
              </li>
            ))}
          </ul>
        </Card>
      )}
    </>
  );
}

function Details({ finding, onResult }: Reporting & { finding: ShownFinding }) {
  const { id, profile, subject, title, cause, evidence, related, remedy } = finding;
  const repair = useAction(async () => {
    const key = { id, profile, subject };
    const proposal = await api<Proposal>("/api/doctor/proposal", { body: { finding: key } });
    if ("refusal" in proposal) return onResult({ title, fixed: false, note: proposal.refusal });
    const { offer } = proposal;
    const question = { title, body: <Shown offer={offer} />, action: "Apply repair", danger: offer.restarts };
    if (!(await confirm({ ...question, wide: true }))) return;
    const body = { finding: key, seal: offer.seal };
    const { fixed, note, backups, undoCommand } = await api<RepairOutcome>("/api/doctor/repair", { body });
    const wayBack = backups ? ` The backup is in \`${backups}\`, and ${undoCommand} restores it.` : "";
    onResult({ title, fixed, note: note + wayBack });
  });
  const lines = (texts: string[]) =>
    texts.length > 0 &&
    texts.map((text) => (
      <p key={text} class="mono evidence">
        {text}
      </p>
    ));
  return (
    <div class="finding stack">
      <Facts
        items={[
          ["Cause", <Prose key="cause" text={cause} />],
          ["Evidence", lines(evidence)],
          ["Related", lines(related.map((other) => `${other.title} (${other.id}): ${other.evidence.join("; ")}`))],
          ["Next", <Prose key="next" text={remedy} />],
        ]}
      />
      {finding.repair && (
        <div class="row">
          <Button kind="primary" icon="tool" busy={repair.busy} onClick={() => repair.run()}>
            Review repair
          </Button>
        </div>
      )}
    </div>
  );
}

function Shown({ offer: { summary, diff, files } }: { offer: Offer }) {
  return (
    <>
      <p class="lines">
        <Prose text={`${summary}.`} />
      </p>
      {diff && <Diff text={diff} />}
      {files.length > 0 && (
        <p class="muted small">
          <Prose
            text={`The doctor backs up ${files.map((file) => `\`${file}\``).join(", ")}. It checks again afterwards, and rolls back a repair that did not help.`}
          />
        </p>
      )}
    </>
  );
}

import { useState } from "preact/hooks";
import type { DryRunView, PlannedRun } from "../../api/routes.types.ts";
import {
  api,
  Button,
  Card,
  Code,
  Disclosure,
  Facts,
  Field,
  messageOf,
  Notice,
  plural,
  useProfile,
} from "../kit/index.ts";
import { Warnings } from "./parts.tsx";

interface DryRunProps {
  path: string;
  sample: { event: string; payload: string };
  hasScript: boolean;
}

export function DryRun({ path, sample, hasScript }: DryRunProps) {
  const profile = useProfile();
  const [body, setBody] = useState(sample);
  const [isBusy, setBusy] = useState(false);
  const [result, setResult] = useState<DryRunView | { kind: "refused"; reason: string }>();

  async function run(event: Event): Promise<void> {
    event.preventDefault();
    setBusy(true);
    const refused = (error: unknown) => ({ kind: "refused", reason: messageOf(error) }) as const;
    setResult(await api<DryRunView>(path, { query: { profile }, body }).catch(refused));
    setBusy(false);
  }

  return (
    <Card title="Dry run">
      <form class="stack" onSubmit={run}>
        <Field label="Event">
          {(id) => (
            <input
              id={id}
              class="event-name"
              value={body.event}
              onInput={(event) => setBody({ ...body, event: event.currentTarget.value })}
            />
          )}
        </Field>
        <Field label="Payload">
          {(id) => (
            <textarea
              id={id}
              class="mono"
              rows={8}
              spellcheck={false}
              value={body.payload}
              onInput={(event) => setBody({ ...body, payload: event.currentTarget.value })}
            />
          )}
        </Field>
        <div class="row">
          <Button type="submit" kind="primary" icon="play" busy={isBusy}>
            Dry run
          </Button>
          <span class="muted small">
            Nothing is stored or sent, and no model is called.{hasScript && " The route's script does run."}
          </span>
        </div>
      </form>
      {result?.kind === "planned" ? (
        <Plan plan={result} />
      ) : (
        result && (
          <Notice tone={result.kind === "ignored" ? "warn" : "bad"}>
            {result.kind === "ignored" ? `The event would be ignored: ${result.reason}.` : result.reason}
          </Notice>
        )
      )}
    </Card>
  );
}

function Plan({ plan }: { plan: Extract<DryRunView, { kind: "planned" }> }) {
  const { conversation, coalesceKey, job, panel, targets, notices, problems, message, runs } = plan;
  return (
    <>
      {problems.length === 0 && <Notice tone="good">The event would be accepted.</Notice>}
      {problems.map((problem) => (
        <Notice key={problem} tone="bad" title="The event would not be answered">
          {problem}
        </Notice>
      ))}
      <Warnings texts={notices} />
      <Facts
        items={[
          ["Targets", targets.join(", ")],
          ["Conversation", conversation],
          ["Coalesce key", coalesceKey],
          ["Job", job],
          ["Panel", panel && `${panel.profiles.join(", ")}; quorum ${panel.quorum}`],
        ]}
      />
      <h3>The message</h3>
      <Code text={message} label="the message" />
      {runs.map((run) => (
        <Prompt key={run.profile} run={run} />
      ))}
    </>
  );
}

function Prompt({ run: { profile, system, prompt, skills, tools } }: { run: PlannedRun }) {
  const uses = skills.map((skill) =>
    "problem" in skill ? (
      <p key={skill.name} class="toned bad">
        {skill.name} is not loaded: {skill.problem}
      </p>
    ) : (
      <p key={skill.name}>
        {skill.name}, {plural(skill.characters, "character")}
      </p>
    ),
  );
  return (
    <div class="stack tight">
      <h3>What the model of profile {profile} is sent</h3>
      <Facts
        items={[
          ["Skills", uses.length > 0 && uses],
          ["Tools", tools.join(", ") || "none"],
        ]}
      />
      <Disclosure summary={`System prompt, ${plural(system.length, "character")}`}>
        <Code text={system} label="the system prompt" />
      </Disclosure>
      <Disclosure summary={`The message with its skills and notices, ${plural(prompt.length, "character")}`}>
        <Code text={prompt} label="the whole message" />
      </Disclosure>
    </div>
  );
}

import type { Moment, TurnDetail } from "../../api/inbox.types.ts";
import {
  capital,
  Disclosure,
  dateAndTime,
  duration,
  Icon,
  type IconName,
  Prose,
  Time,
  type Tone,
} from "../kit/index.ts";
import { Excerpt, ShowEverythingButton } from "./excerpt.tsx";
import { STATUSES } from "./status.tsx";

const KINDS: Record<Moment["kind"], { icon?: IconName; label?: string }> = {
  received: { icon: "inbox" },
  skill: { icon: "skills", label: "Skill" },
  prompt: { icon: "file" },
  model: { icon: "model", label: "Model" },
  tool: { icon: "tool", label: "Tool" },
  summary: { icon: "logs" },
  send: { icon: "send", label: "Send" },
  event: {},
  gap: { icon: "menu" },
};

const TONES: Record<Moment["tone"], [Tone, IconName]> = {
  plain: ["plain", "clock"],
  good: ["good", "check"],
  warning: ["warn", "clock"],
  bad: ["bad", "warning"],
};

function Payload({ detail: { payload, gone } }: { detail: TurnDetail }) {
  if (!payload) return <p class="muted">{gone}</p>;
  if (payload.bytes === 0) return null;
  return (
    <Disclosure open summary="Payload">
      <Excerpt of={payload} label="the payload" />
    </Disclosure>
  );
}

function Entry({ moment, detail }: { moment: Moment; detail: TurnDetail }) {
  const { at, kind, title, note, ms, texts, repeats } = moment;
  const [tone, usualIcon] = TONES[moment.tone];
  const { icon = usualIcon, label } = KINDS[kind];
  const time =
    kind === "received" ? new Date(at).toLocaleTimeString() : `+${duration(Math.max(0, at - detail.turn.receivedAt))}`;
  return (
    <li class={tone}>
      <span class="node">
        <Icon name={icon} />
      </span>
      <div class="moment">
        <div class="moment-head">
          <p class="grow">
            {label && <span class="muted">{label} </span>}
            <strong>{label ? title : capital(title)}</strong>
            {ms !== null && (
              <>
                {" "}
                <span class="muted small unbroken">· {duration(ms)}</span>
              </>
            )}
          </p>
          <time class="muted small" dateTime={new Date(at).toISOString()} title={dateAndTime(at)}>
            {time}
          </time>
        </div>
        {note && (
          <p class={tone === "bad" ? "toned" : "muted"}>
            <Prose text={note} />
          </p>
        )}
        {repeats && (
          <p class="muted small">
            {repeats.times} times, the last <Time at={repeats.lastAt} />
          </p>
        )}
        {kind === "received" && <Payload detail={detail} />}
        {kind === "gap" && (
          <div>
            <ShowEverythingButton />
          </div>
        )}
        {texts.length > 0 && (
          <div class="moment-texts">
            {texts.map((text, index) => (
              <Disclosure key={index} summary={capital(text.label)}>
                <Excerpt of={text} label={text.label} />
              </Disclosure>
            ))}
          </div>
        )}
      </div>
    </li>
  );
}

export function Timeline({ detail }: { detail: TurnDetail }) {
  const { status, nextAttemptAt } = detail.turn;
  const { tone, meaning } = STATUSES[status];
  return (
    <ol class="timeline">
      {detail.timeline.map((moment, index) => (
        <Entry key={index} moment={moment} detail={detail} />
      ))}
      {["queued", "running", "waiting", "owed"].includes(status) && (
        <li class={`${tone} to-come`}>
          <span class="node">{status === "running" ? <span class="spinner" /> : <Icon name="clock" />}</span>
          <p class="moment muted">
            {meaning}.
            {nextAttemptAt !== null && nextAttemptAt > Date.now() && (
              <>
                {" "}
                It is looked at again <Time at={nextAttemptAt} />.
              </>
            )}
          </p>
        </li>
      )}
    </ol>
  );
}

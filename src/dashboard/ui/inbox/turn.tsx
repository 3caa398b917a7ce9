import { useState } from "preact/hooks";
import type { PartRow, TurnDetail, TurnRow } from "../../api/inbox.types.ts";
import {
  Badge,
  Card,
  capital,
  Disclosure,
  dateAndTime,
  duration,
  Facts,
  href,
  Loaded,
  Notice,
  PageHeader,
  plural,
  Time,
  type Tone,
  useApi,
} from "../kit/index.ts";
import { Actions } from "./actions.tsx";
import { Approval } from "./approval.tsx";
import { Excerpt, ShowEverything, ShowEverythingButton } from "./excerpt.tsx";
import { nameOf, originOf, STATUSES, StatusBadge } from "./status.tsx";
import { Timeline } from "./timeline.tsx";
import { TurnTable } from "./turn-table.tsx";

/** What holds the turn up, if anything does. */
function Hindrance({ turn: { approval, cause, status } }: { turn: TurnRow }) {
  if (approval) {
    return (
      <Card title="It asks for approval to do this" actions={approval.action.cut > 0 && <ShowEverythingButton />}>
        <Approval approval={approval} />
      </Card>
    );
  }
  const { tone, meaning } = STATUSES[status];
  return cause ? (
    <Notice tone={tone} title={meaning}>
      {cause}
    </Notice>
  ) : null;
}

function Members({ members }: Pick<TurnDetail, "members">) {
  return (
    <Card flush title={`Panel of ${members.length}`}>
      <div class="members">
        {members.map(({ turn, model, reply }) => (
          <article key={turn.id} class="stack tight" aria-label={turn.profile}>
            <div class="row">
              <h3 class="grow">
                <a href={href(["inbox", turn.id])}>{turn.profile}</a>
              </h3>
              <StatusBadge turn={turn} />
            </div>
            <p class="muted small">
              {[model, turn.finishedAt && duration(turn.finishedAt - turn.receivedAt)].filter(Boolean).join(" · ")}
            </p>
            {reply ? (
              <Excerpt isReply of={reply} label={`the reply of ${turn.profile}`} />
            ) : (
              <p class="muted">{turn.cause ?? "No reply yet."}</p>
            )}
          </article>
        ))}
      </div>
    </Card>
  );
}

const PART_TONES: Record<PartRow["state"], Tone> = { owed: "warn", sent: "good", parked: "bad", cancelled: "plain" };

function Delivery({ parts }: Pick<TurnDetail, "parts">) {
  return (
    <Card flush title="Delivery">
      <ul class="list">
        {parts.map(({ target, part, of, state, attempts, cause, sentAt, nextAttemptAt }, at) => (
          <li key={at}>
            <div class="row">
              <strong class="grow">{target}</strong>
              <Badge tone={PART_TONES[state]}>{capital(state)}</Badge>
            </div>
            <p class="muted small">
              {of > 1 && `Part ${part} of ${of} · `}
              {plural(attempts, "attempt")}
              {sentAt !== null && (
                <>
                  {" "}
                  · <Time at={sentAt} />
                </>
              )}
              {state === "owed" && nextAttemptAt !== null && nextAttemptAt > Date.now() && (
                <>
                  {" "}
                  · next <Time at={nextAttemptAt} />
                </>
              )}
            </p>
            {cause && state !== "sent" && <p class={`small toned ${PART_TONES[state]}`}>{cause}</p>}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Details({ detail: { turn, event, prompt } }: { detail: TurnDetail }) {
  const { id, profile, source, route, sessionId, parentId, receivedAt, finishedAt } = turn;
  const mono = (text: string) => text && <span class="mono">{text}</span>;
  return (
    <Card title="Details">
      <Facts
        items={[
          ["Turn", mono(id)],
          [
            "From",
            <a key="from" href={href(["inbox"], { source, route })}>
              {originOf(turn)}
            </a>,
          ],
          ["Event", event],
          ["Delivery id", mono(turn.deliveryId)],
          ["Profile", profile],
          ["Kind", turn.kind !== "agent" && turn.kind.replace("_", " ")],
          ["Received", dateAndTime(receivedAt)],
          ["Took", finishedAt && duration(finishedAt - receivedAt)],
          ["Attempts", turn.attempts > 1 && turn.attempts],
          ["Session", sessionId && <a href={href(["sessions", sessionId], { profile })}>Read the conversation</a>],
          ["Started by", parentId && <a href={href(["inbox", parentId])}>{mono(parentId)}</a>],
        ]}
      />
      {prompt.text && (
        <Disclosure summary="The message as rendered">
          <Excerpt of={prompt} label="the message" />
        </Disclosure>
      )}
    </Card>
  );
}

function Story({ detail }: { detail: TurnDetail }) {
  const { turn, reply, members, parts, children } = detail;
  return (
    <>
      <Hindrance turn={turn} />
      {members.length > 0 && <Members members={members} />}
      <div class="story">
        <div class="stack">
          {reply && (
            <Card title="Reply">
              <Excerpt isReply of={reply} label="the reply" />
            </Card>
          )}
          <Card title="Timeline">
            <Timeline detail={detail} />
          </Card>
        </div>
        <div class="stack">
          <Details detail={detail} />
          {parts.length > 0 && <Delivery parts={parts} />}
        </div>
      </div>
      {children.length > 0 && (
        <Card flush title="Turns that it started">
          <TurnTable label="Turns that it started" turns={children} />
        </Card>
      )}
    </>
  );
}

export function TurnPage({ id, back }: { id: string; back: string }) {
  const [isWhole, setWhole] = useState(false);
  const detail = useApi<TurnDetail>(`/api/inbox/${encodeURIComponent(id)}`, {
    // All of it may be megabytes, too much to read at every change in the ledger.
    ...(isWhole ? { query: { full: 1 }, every: 3000 } : { live: true }),
  });
  const turn = detail.data?.turn;
  return (
    <ShowEverything.Provider value={isWhole ? undefined : () => setWhole(true)}>
      <PageHeader
        title={turn ? nameOf(turn) : "Turn"}
        back={{ href: back, label: "Inbox" }}
        lead={
          turn && (
            <>
              <StatusBadge turn={turn} /> {originOf(turn)} · <Time at={turn.receivedAt} />
            </>
          )
        }
      >
        {turn && <Actions turns={[turn]} />}
      </PageHeader>
      <Loaded from={detail}>{(data) => <Story detail={data} />}</Loaded>
    </ShowEverything.Provider>
  );
}

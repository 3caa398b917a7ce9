import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Note, Said } from "../../../api/sessions.types.ts";
import {
  api,
  Badge,
  Button,
  Code,
  capital,
  Disclosure,
  href,
  Icon,
  Markdown,
  Notice,
  Time,
  useAction,
  useProfile,
} from "../../kit/index.ts";
import { type Seen, type Session, sessionPath } from "./use-session.ts";

interface MessagesProps {
  session: Session;
  seen: Seen;
  /** The id of a message to set off. */
  found?: number | undefined;
  children?: ComponentChildren;
}

/** The transcript, with the notes in their places. */
export function Messages({ session, seen, found, children }: MessagesProps) {
  const { messages, state, hasEarlier, gapAfter, draft } = seen;
  // Drawn only when they change, and not with each word of the draft.
  const settled = useMemo(() => {
    const since = hasEarlier ? (messages[0]?.at ?? 0) : 0;
    const notes = state.notes.filter(({ at }) => at >= since).sort((a, b) => a.at - b.at);
    const notesBefore = (time: number) =>
      notes
        .splice(0, notes.filter(({ at }) => at < time).length)
        .map((note) => <NoteView key={note.turnId} note={note} />);
    const items = messages.flatMap((said) => [
      ...notesBefore(said.at),
      <SaidView
        key={said.id}
        {...{ said, sessionId: state.session.id }}
        isRewound={state.rewound.includes(said.id)}
        isFound={said.id === found}
      />,
      said.id === gapAfter && (
        <More key="gap" label="Show the messages between" busy={session.isPaging} onClick={session.fillGap} />
      ),
    ]);
    return [...items, ...notesBefore(Number.POSITIVE_INFINITY)];
  }, [messages, state, hasEarlier, gapAfter, found, session.isPaging]);
  return (
    <div class="messages" role="log" aria-label="Messages" aria-busy={draft !== ""}>
      {hasEarlier && <More label="Show earlier messages" busy={session.isPaging} onClick={session.showEarlier} />}
      {settled}
      {draft && (
        <div class="message assistant">
          <Markdown text={draft} />
        </div>
      )}
      {children}
    </div>
  );
}

function More({ label, busy, onClick }: { label: string; busy: boolean; onClick(): void }) {
  return (
    <div class="messages-more">
      <Button small {...{ busy, onClick }}>
        {label}
      </Button>
    </div>
  );
}

export function Asked({ text }: { text: string }) {
  return (
    <div class="message user">
      <span class="unseen">You: </span>
      <p class="lines">{text}</p>
    </div>
  );
}

function NoteView({ note: { turnId, kind, asked, text } }: { note: Note }) {
  const story = (
    <a class="button small" href={href(["inbox", turnId])}>
      Details
    </a>
  );
  return (
    <>
      {asked && <Asked text={asked} />}
      {kind === "failed" ? (
        <Notice tone="bad" title="This was not answered" action={story}>
          {text}
        </Notice>
      ) : (
        text && (
          <p class="message note lines">
            <Icon name={kind === "cancelled" ? "stop" : "info"} />
            <span class="grow">{text}</span>
          </p>
        )
      )}
    </>
  );
}

function Folded({ label, detail, text }: { label: string; detail?: string | undefined; text: string }) {
  const summary = (
    <span class="clip grow">
      {label} {detail && <span class="mono">{detail}</span>}
    </span>
  );
  return (
    <Disclosure summary={summary}>
      <Code text={text} />
    </Disclosure>
  );
}

function SaidView(props: { said: Said; sessionId: string; isRewound: boolean; isFound: boolean }) {
  const { sessionId, isRewound, isFound } = props;
  const profile = useProfile();
  const [whole, setWhole] = useState<Said>();
  const { id, at, role, text, toolName, calls, reasoning, isCut } = whole ?? props.said;
  const fetchWhole = useAction(async () =>
    setWhole(await api<Said>(`${sessionPath(sessionId)}/messages/${id}`, { query: { profile } })),
  );
  const isSpoken = role === "user" || role === "assistant";
  const classes = ["message", isSpoken ? role : "aside", isRewound && "rewound", isFound && "found"];
  return (
    <div id={`message-${id}`} class={classes.filter(Boolean).join(" ")}>
      {isSpoken && <span class="unseen">{capital(role)}: </span>}
      {reasoning && <Folded label="Reasoning" text={reasoning} />}
      {role === "user" && <p class="lines">{text}</p>}
      {role === "assistant" && text && <Markdown text={text} />}
      {role === "tool" && (
        <Folded label={`Result of ${toolName ?? "a tool"}`} detail={text.slice(0, 200)} text={text} />
      )}
      {!isSpoken && role !== "tool" && (
        <Folded label={role === "summary" ? "Summary of the above" : capital(role)} text={text} />
      )}
      {calls.map((call, index) => (
        <Folded key={index} label={`Called ${call.name}`} detail={call.gist} text={call.arguments} />
      ))}
      {isCut && (
        <div class="row">
          <span class="muted small">Only the start of this is shown.</span>
          {!whole && (
            <Button small busy={fetchWhole.busy} onClick={() => fetchWhole.run()}>
              Show all
            </Button>
          )}
        </div>
      )}
      {role === "user" && (
        <p class="message-time row muted">
          {isRewound && <Badge>Taken back</Badge>}
          <Time at={at} />
        </p>
      )}
    </div>
  );
}

import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { OpenQuestion, SessionList } from "../../../api/sessions.types.ts";
import {
  api,
  Button,
  Empty,
  go,
  href,
  Icon,
  Loaded,
  messageOf,
  Notice,
  PageHeader,
  type PageProps,
  Time,
  useAction,
  useApi,
  useProfile,
} from "../../kit/index.ts";
import { Messages } from "./messages.tsx";
import { Pending } from "./pending.tsx";
import { sessionPath, useSession } from "./use-session.ts";

const RECENT = 4;
/** Within so many pixels of the end, the page follows what is added. */
const NEAR_END = 160;

export function Chat({ parts: [id] }: PageProps) {
  return id ? <Ongoing key={id} id={id} /> : <Fresh />;
}

async function say(profile: string, session: string | undefined, text: string, pressed?: object): Promise<void> {
  const answer = await api<{ session: string | null }>("/api/chat", {
    query: { profile },
    body: { session, text, pressed },
  });
  if ((answer.session ?? undefined) !== session) go(href(answer.session ? ["chat", answer.session] : ["chat"]));
}

function Fresh() {
  const profile = useProfile();
  const recent = useApi<SessionList>("/api/sessions", { query: { profile, source: "cli" } }).data?.sessions ?? [];
  return (
    <>
      <PageHeader title="Chat" />
      <div class="chat">
        <div class="chat-start">
          <Empty icon="chat" title={`Talk to the agent of profile ${profile}`}>
            {"It has the tools of `kerux chat`, and works with the gateway down. `/help` lists the commands."}
          </Empty>
          {recent.length > 0 && (
            <nav class="card" aria-label="Recent chats">
              <ul class="list">
                {recent.slice(0, RECENT).map(({ id, title, activeAt }) => (
                  <li key={id} class="row">
                    <a class="clip grow" href={href(["chat", id])}>
                      {title ?? id}
                    </a>
                    <span class="muted small">
                      <Time at={activeAt} />
                    </span>
                  </li>
                ))}
              </ul>
            </nav>
          )}
        </div>
        <Composer onSend={(text) => say(profile, undefined, text)} />
      </div>
    </>
  );
}

function Ongoing({ id }: { id: string }) {
  const profile = useProfile();
  const session = useSession(id);
  const { state } = session.data ?? {};
  const stop = useAction(() => api(`${sessionPath(id)}/stop`, { query: { profile }, body: {} }));
  const onAnswer = ({ id: questionId, choices }: OpenQuestion, choice: number): Promise<void> =>
    say(profile, id, choices[choice] ?? "", { questionId, choice });

  const follows = useRef(true);
  useEffect(() => {
    const onScroll = (): void => {
      follows.current = document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_END;
    };
    addEventListener("scroll", onScroll);
    return () => removeEventListener("scroll", onScroll);
  }, []);
  useLayoutEffect(() => {
    if (follows.current) scrollTo(0, document.documentElement.scrollHeight);
  }, [session.data?.messages.at(-1), session.data?.draft, state]);

  const { title, model, source = "cli" } = state?.session ?? {};
  const lead = [model, source !== "cli" && `Begun on ${source}. What you write here is answered only here.`];
  return (
    <>
      <PageHeader title={title ?? "Chat"} lead={lead.filter(Boolean).join(" · ")}>
        <a class="button" href={href(["chat"])}>
          <Icon name="plus" />
          New chat
        </a>
      </PageHeader>
      <div class="chat">
        <Loaded from={session}>
          {(seen) => (
            <Messages {...{ session, seen }}>
              <Pending state={seen.state} isWriting={seen.draft !== ""} onAnswer={onAnswer} />
            </Messages>
          )}
        </Loaded>
        <Composer
          onSend={(text) => {
            follows.current = true;
            return say(profile, id, text);
          }}
        >
          {state?.turns.some(({ isOwn }) => isOwn) && (
            <Button icon="stop" busy={stop.busy} onClick={() => stop.run()}>
              Stop
            </Button>
          )}
        </Composer>
      </div>
    </>
  );
}

/** What was typed stays until the server has stored it. */
function Composer({ onSend, children }: { onSend(text: string): Promise<void>; children?: ComponentChildren }) {
  const [text, setText] = useState("");
  const [isSending, setSending] = useState(false);
  const [error, setError] = useState<string>();
  const box = useRef<HTMLTextAreaElement>(null);
  // On a phone the focus would bring up the keyboard, and Enter is the only way to a new line.
  const hasKeys = matchMedia("(pointer: fine)").matches;
  useEffect(() => {
    if (hasKeys) box.current?.focus({ preventScroll: true });
  }, []);

  async function send(event: Event): Promise<void> {
    event.preventDefault();
    const typed = box.current?.value ?? "";
    if (isSending || !typed.trim()) return;
    setSending(true);
    try {
      await onSend(typed);
      setText((now) => (now.startsWith(typed) ? now.slice(typed.length) : now));
      setError(undefined);
    } catch (cause) {
      setError(messageOf(cause));
    }
    setSending(false);
  }

  return (
    <form class="composer stack tight" onSubmit={send}>
      {error && (
        <Notice tone="bad" title="Not sent">
          {error}
        </Notice>
      )}
      <div class="composer-row">
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder="Write a message"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) =>
            hasKeys && event.key === "Enter" && !event.shiftKey && !event.isComposing && send(event)
          }
        />
        {children}
        <Button type="submit" kind="primary" icon="send" busy={isSending}>
          Send
        </Button>
      </div>
    </form>
  );
}

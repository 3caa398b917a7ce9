import { useEffect } from "preact/hooks";
import type { SessionHits, SessionList, SessionRow } from "../../api/sessions.types.ts";
import {
  Badge,
  Card,
  type Column,
  Empty,
  href,
  Icon,
  Loaded,
  Notice,
  PageHeader,
  type PageProps,
  Pager,
  plural,
  SearchBox,
  Select,
  setQuery,
  shortNumber,
  Table,
  Time,
  useApi,
  useProfile,
} from "../kit/index.ts";
import { Messages } from "./chat/messages.tsx";
import { Pending } from "./chat/pending.tsx";
import { useSession } from "./chat/use-session.ts";

const PAGE = 50;

const COLUMNS: Column<SessionRow>[] = [
  {
    title: "Session",
    kind: "main",
    cell: ({ id, title }) => (
      <a class="row-link clip" href={href(["sessions", id])}>
        {title ?? id}
      </a>
    ),
  },
  { title: "Source", phone: "bare", cell: ({ source }) => <Badge>{source}</Badge> },
  { title: "Messages", kind: "number", cell: ({ messages }) => messages },
  { title: "Tokens", kind: "number", phone: "hidden", cell: ({ tokens }) => shortNumber(tokens) },
  { title: "Last active", phone: "bare", cell: ({ activeAt }) => <Time at={activeAt} /> },
];

export function Sessions({ parts: [id], query }: PageProps) {
  return id ? <Transcript key={id} id={id} found={Number(query.at) || undefined} /> : <List query={query} />;
}

function List({ query: { q = "", source = "", offset: from } }: Pick<PageProps, "query">) {
  const profile = useProfile();
  const offset = Number(from) || 0;
  const list = useApi<SessionList>("/api/sessions", { query: { profile, source, offset }, every: 15_000 });
  const sources = [
    { value: "", label: "All sources" },
    ...(list.data?.sources ?? []).map((value) => ({ value, label: value })),
  ];
  return (
    <>
      <PageHeader title="Sessions" lead="What was said, wherever it was said." />
      <div class="row">
        <SearchBox label="Search messages" value={q} onChange={(q) => setQuery({ q }, { replace: true })} />
        <Select
          label="Source"
          value={source}
          choices={sources}
          onChange={(source) => setQuery({ source, offset: "" })}
        />
      </div>
      {list.data?.notice && <Notice>{list.data.notice}</Notice>}
      <Card flush>
        {q.trim() ? (
          <Hits text={q} source={source} />
        ) : (
          <Loaded from={list}>
            {({ sessions, hasMore }) => (
              <>
                {sessions.length > 0 ? (
                  <Table label="Sessions" columns={COLUMNS} rows={sessions} keyOf={({ id }) => id} />
                ) : (
                  <Empty icon="sessions" title={source || offset ? "No sessions here" : "No sessions yet"}>
                    Each chat, webhook and scheduled run that reaches a model leaves one.
                  </Empty>
                )}
                <Pager
                  onPrevious={offset > 0 ? () => setQuery({ offset: Math.max(0, offset - PAGE) || "" }) : undefined}
                  onNext={hasMore ? () => setQuery({ offset: offset + PAGE }) : undefined}
                />
              </>
            )}
          </Loaded>
        )}
      </Card>
    </>
  );
}

function Hits({ text, source }: { text: string; source: string }) {
  const found = useApi<SessionHits>("/api/sessions/search", { query: { profile: useProfile(), text, source } });
  return (
    <Loaded from={found} label="Searching">
      {({ hits, caveats }) => (
        <>
          {caveats.map((caveat) => (
            <Notice key={caveat}>{caveat}</Notice>
          ))}
          {hits.length === 0 ? (
            <Empty icon="search" title="No message matches">
              Try fewer words, or another source.
            </Empty>
          ) : (
            <ul class="list" aria-label="Matching messages">
              {hits.map(({ session, id, role, at, snippet }) => (
                <li key={id} class="stack tight">
                  <div class="row">
                    <a class="clip grow" href={href(["sessions", session.id], { at: id })}>
                      {session.title ?? session.id}
                    </a>
                    <span class="muted small">
                      {role}, <Time at={at} />
                    </span>
                  </div>
                  <p class="lines">
                    <Marked text={snippet} query={text} />
                  </p>
                </li>
              ))}
            </ul>
          )}
        </>
      )}
    </Loaded>
  );
}

function Marked({ text, query }: { text: string; query: string }) {
  const words = query.match(/[\p{L}\p{N}]+/gu)?.filter((word) => !/^(AND|OR|NOT)$/.test(word)) ?? [];
  const pieces = words.length > 0 ? text.split(new RegExp(`(${words.join("|")})`, "iu")) : [text];
  return <>{pieces.map((piece, at) => (at % 2 ? <mark key={at}>{piece}</mark> : piece))}</>;
}

function Transcript({ id, found }: { id: string; found: number | undefined }) {
  const session = useSession(id, found);
  const row = session.data?.state.session;
  const isThere = session.data?.messages.some((said) => said.id === found);
  useEffect(() => {
    if (isThere) document.getElementById(`message-${found}`)?.scrollIntoView({ block: "center" });
  }, [isThere]);
  const facts = row && [id, row.model, plural(row.messages, "message"), plural(row.tokens, "token")];
  return (
    <>
      <PageHeader
        title={row?.title ?? "Session"}
        badge={row && <Badge>{row.source}</Badge>}
        lead={facts?.filter(Boolean).join(" · ")}
        back={{ href: href(["sessions"]), label: "Sessions" }}
      >
        {row && (
          <a class="button" href={href(["chat", id])}>
            <Icon name="chat" />
            Continue in chat
          </a>
        )}
      </PageHeader>
      <Loaded from={session}>
        {(seen) => (
          <Messages {...{ session, seen, found }}>
            {seen.messages.length === 0 && <Empty icon="sessions" title="Nothing has been said in this session" />}
            <Pending state={seen.state} isWriting={seen.draft !== ""} />
          </Messages>
        )}
      </Loaded>
    </>
  );
}

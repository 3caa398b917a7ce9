import { useState } from "preact/hooks";
import type { InboxFacets, InboxPage, Status, TurnRow } from "../../api/inbox.types.ts";
import {
  Button,
  Card,
  Empty,
  go,
  href,
  Loaded,
  PageHeader,
  Pager,
  type Query,
  SearchBox,
  Select,
  setQuery,
  Tabs,
  useApi,
} from "../kit/index.ts";
import { Actions } from "./actions.tsx";
import type { Selection } from "./selection.ts";
import { originOf, STATUSES } from "./status.tsx";
import { TurnTable } from "./turn-table.tsx";

/** Those that may need the operator come first, where a phone shows them. */
const TABS: Status[] = ["parked", "waiting", "owed", "running", "queued", "delivered", "silent", "failed", "cancelled"];

/** About a screenful. Drawing the rows is most of what opening the inbox costs. */
const PAGE_SIZE = 25;

const filter = (changes: Query, replace = false): void => setQuery({ ...changes, before: "" }, { replace });

function Filters({ query, isLive }: { query: Record<string, string>; isLive: boolean }) {
  const { status = "", source = "", route = "", q = "", profile } = query;
  const { data } = useApi<InboxFacets>("/api/inbox/facets", { query: { profile }, live: isLive });
  const counts: Partial<Record<Status, number>> = data?.counts ?? {};
  const statuses = TABS.map((value) => ({ value, label: STATUSES[value].label, count: counts[value] }));
  const routes = data?.routes ?? [];
  // Everything, each source as a whole, what the address names, and each route.
  const offered = [
    ...["", ...routes.map((one) => one.source)].map((name) => ({ source: name, route: "", routeName: "" })),
    { source, route, routeName: route },
    ...routes,
  ];
  const origins = new Map(offered.map((one) => [`${one.source} ${one.route}`, one]));
  const choices = Array.from(origins, ([value, one]) => ({ value, label: originOf(one) || "Every source" }));
  choices.sort((a, b) => (a.value < b.value ? -1 : 1));
  return (
    <>
      <Tabs
        label="Status"
        value={status}
        choices={[{ value: "", label: "All" }, ...statuses]}
        onChange={(chosen) => filter({ status: chosen })}
      />
      <div class="row">
        <SearchBox label="Search by text or id" value={q} onChange={(text) => filter({ q: text }, true)} />
        <Select
          label="Source"
          value={`${source} ${route}`}
          choices={choices}
          onChange={(chosen) => filter({ source: origins.get(chosen)?.source, route: origins.get(chosen)?.route })}
        />
      </div>
    </>
  );
}

function Nothing({ isFiltered }: { isFiltered: boolean }) {
  if (isFiltered) {
    return (
      <Empty
        icon="search"
        title="No turn matches"
        action={<Button onClick={() => go(href(["inbox"]))}>Show all turns</Button>}
      >
        One that does will appear here as it arrives.
      </Empty>
    );
  }
  return (
    <Empty
      title="No messages yet"
      action={
        <a class="button" href={href(["routes"])}>
          See the routes
        </a>
      }
    >
      Every webhook, chat message and scheduled run appears here as it arrives. Try `kerux webhook test ROUTE`.
    </Empty>
  );
}

function SelectionBar({ selection, shown, onActed }: { selection: Selection; shown: TurnRow[]; onActed(): void }) {
  if (selection.turns.length === 0) return null;
  const current = new Map(shown.map((turn) => [turn.id, turn]));
  const turns = selection.turns.map((turn) => current.get(turn.id) ?? turn);
  const elsewhere = turns.filter(({ id }) => !current.has(id)).length;
  return (
    <section class="selection-bar row" aria-label="Selected turns">
      <p class="grow" role="status">
        <strong>{turns.length} selected</strong>
        {elsewhere > 0 && <span class="muted">, {elsewhere} not on this page</span>}
      </p>
      <Actions
        turns={turns}
        onDone={(done) => {
          selection.set(done, false);
          onActed();
        }}
      />
      <Button kind="quiet" onClick={() => selection.set(turns, false)}>
        Clear
      </Button>
    </section>
  );
}

export function InboxList({ query, selection }: { query: Record<string, string>; selection: Selection }) {
  const [isLive, setLive] = useState(true);
  const { status, source, route, q, profile } = query;
  // The address holds the start of every page so far, which is the way back.
  const trail = query.before?.split(",") ?? [];
  const page = useApi<InboxPage>("/api/inbox", {
    query: { status, source, route, q: q?.trim(), profile, before: trail.at(-1), limit: PAGE_SIZE },
    live: isLive,
  });
  const next = page.data?.next;
  function turnTo(starts: (string | number)[]): void {
    setQuery({ before: starts.join(",") });
    scrollTo(0, 0);
  }
  function toggle(): void {
    if (!isLive) page.reload();
    setLive(!isLive);
  }
  return (
    <>
      <PageHeader title="Inbox">
        <Button icon={isLive ? "pause" : "play"} kind={isLive ? "quiet" : "primary"} onClick={toggle}>
          {isLive ? "Pause updates" : "Resume updates"}
        </Button>
      </PageHeader>
      <Filters query={query} isLive={isLive} />
      <Card flush>
        <Loaded from={page}>
          {({ turns }) =>
            turns.length > 0 ? (
              <TurnTable label="Turns" turns={turns} selection={selection} />
            ) : (
              <Nothing isFiltered={Boolean(status || source || route || q || query.before)} />
            )
          }
        </Loaded>
        <Pager
          onPrevious={trail.length > 0 ? () => turnTo(trail.slice(0, -1)) : undefined}
          onNext={next ? () => page.loading || turnTo([...trail, next]) : undefined}
        >
          Page {trail.length + 1}
        </Pager>
      </Card>
      <SelectionBar selection={selection} shown={page.data?.turns ?? []} onActed={page.reload} />
    </>
  );
}

import type { RouteDetail, RouteList, RouteRow } from "../../api/routes.types.ts";
import {
  Badge,
  Card,
  Code,
  type Column,
  CopyButton,
  Empty,
  Facts,
  href,
  Loaded,
  PageHeader,
  type PageProps,
  Prose,
  plural,
  Table,
  useApi,
  useProfile,
} from "../kit/index.ts";
import { DryRun } from "./dry-run.tsx";
import { Filter, LEVEL_TONES, Pages, Remarks } from "./parts.tsx";

function State({ route: { state, notices } }: { route: RouteRow }) {
  if (state === "open")
    return notices.length > 0 ? (
      <Badge tone="warn">Open, {plural(notices.length, "warning")}</Badge>
    ) : (
      <Badge tone="good">Open</Badge>
    );
  return state === "disabled" ? <Badge>Disabled</Badge> : <Badge tone="bad">Shut: {state.replace("_", " ")}</Badge>;
}

function briefly(events: string[]): string {
  return events.length > 2 ? `${events[0]} and ${events.length - 1} more` : events.join(", ") || "all";
}

const COLUMNS: Column<RouteRow>[] = [
  {
    title: "Route",
    kind: "main",
    cell: ({ name, description, prompt, notices: [notice] }) => (
      <>
        <a class="row-link" href={href(["routes", name])}>
          {name}
        </a>
        {notice ? (
          <p class={`clip two small toned ${LEVEL_TONES[notice.level]}`}>
            <Prose text={notice.message} />
          </p>
        ) : (
          <p class="clip small muted">{description ?? prompt}</p>
        )}
      </>
    ),
  },
  { title: "State", phone: "bare", cell: (route) => <State route={route} /> },
  { title: "Events", cell: ({ state, events }) => state === "open" && briefly(events) },
  { title: "Delivers to", cell: ({ deliver }) => deliver?.replaceAll(",", ", ") },
];

export function Routes({ parts: [name], query }: PageProps) {
  return name ? <Route key={name} name={name} /> : <List query={query} />;
}

function List({ query: { q, offset } }: Pick<PageProps, "query">) {
  const list = useApi<RouteList>("/api/routes", { query: { profile: useProfile(), text: q, offset }, every: 10_000 });
  return (
    <>
      <PageHeader title="Routes" lead="Where webhooks come in. Open one to try a payload on it.">
        <Filter label="Filter routes" value={q} />
      </PageHeader>
      <Loaded from={list}>
        {({ routes, notices }) => (
          <>
            <Remarks remarks={notices} />
            <Card flush>
              {routes.total > 0 ? (
                <Table label="Routes" columns={COLUMNS} rows={routes.items} keyOf={({ name }) => name} />
              ) : (
                <Empty icon="routes" title={q ? "No route matches" : "No routes yet"}>
                  Add one with `kerux webhook subscribe NAME`.
                </Empty>
              )}
              <Pages page={routes} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

function Route({ name }: { name: string }) {
  const path = `/api/routes/${encodeURIComponent(name)}`;
  const detail = useApi<RouteDetail>(path, { query: { profile: useProfile() }, every: 10_000 });
  const { data } = detail;
  return (
    <>
      <PageHeader
        title={name}
        badge={data && <State route={data} />}
        lead={data?.description}
        back={{ href: href(["routes"]), label: "Routes" }}
      >
        <a class="button" href={href(["inbox"], { source: "webhook", route: name })}>
          Its messages
        </a>
      </PageHeader>
      <Loaded from={detail}>
        {({ url, origin, skills, pending, parked, written, notices, sample, hasScript }) => (
          <>
            <Remarks remarks={notices} />
            <Card title="Definition">
              <Facts
                items={[
                  [
                    "URL",
                    <span key="url" class="mono">
                      {url} <CopyButton text={url} label="Copy the URL" />
                    </span>,
                  ],
                  ["From", origin === "config" ? "config.yaml" : "webhook_subscriptions.json"],
                  [
                    "Skills",
                    skills.length > 0 && (
                      <span class="row">
                        {skills.map((skill) => (
                          <a key={skill} href={href(["skills", skill])}>
                            {skill}
                          </a>
                        ))}
                      </span>
                    ),
                  ],
                  ["Backlog", `${pending} pending, ${parked} parked`],
                ]}
              />
              <Code text={written} label="the definition" />
            </Card>
            {sample && <DryRun path={`${path}/dry-run`} {...{ sample, hasScript }} />}
          </>
        )}
      </Loaded>
    </>
  );
}

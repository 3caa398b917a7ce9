import type { Overview, Verdict } from "../../api/overview.types.ts";
import { STATUSES, UNFINISHED } from "../inbox/status.tsx";
import {
  href,
  Icon,
  type IconName,
  Loaded,
  PageHeader,
  type PageProps,
  Prose,
  type Tone,
  useApi,
} from "../kit/index.ts";
import { wholeNumber } from "../lib/format.ts";
import { isConnectionLost } from "../lib/live.ts";
import { Activity } from "./activity.tsx";
import { Incidents } from "./incidents.tsx";
import { Profile } from "./profile.tsx";

const LOOKS: Record<Verdict["state"], [Tone, IconName]> = {
  working: ["good", "check"],
  stopped: ["plain", "pause"],
  trouble: ["bad", "warning"],
};

function Summary({ overview: { verdict, profiles }, isStale }: { overview: Overview; isStale: boolean }) {
  // Green means working, which an old answer cannot vouch for.
  const [tone, icon] = isStale ? (["plain", "question"] as const) : LOOKS[verdict.state];
  return (
    <section class={`card verdict ${tone}`}>
      <div class="verdict-text" role="status">
        <Icon name={icon} />
        <div class="grow">
          <h2>{isStale ? "The present state is unknown" : verdict.headline}</h2>
          <p class="muted">
            <Prose text={isStale ? `When last seen: ${verdict.headline}` : verdict.detail} />
          </p>
        </div>
      </div>
      <nav class="backlog" aria-label="Unfinished turns">
        {UNFINISHED.map((status) => {
          const count = profiles.reduce((sum, { backlog }) => sum + backlog[status], 0);
          const { label, tone, meaning } = STATUSES[status];
          return (
            <a key={status} class={count > 0 ? tone : "plain"} href={href(["inbox"], { status })} title={meaning}>
              <strong>{wholeNumber(count)}</strong> {label}
            </a>
          );
        })}
      </nav>
    </section>
  );
}

export function OverviewPage({ query }: PageProps) {
  const overview = useApi<Overview>("/api/overview", { query: { profile: query.profile }, every: 5000 });
  const isLost = isConnectionLost.use();
  return (
    <>
      <PageHeader title="Overview" />
      <Loaded from={overview}>
        {(data) => (
          <>
            <Summary overview={data} isStale={isLost || overview.error !== undefined} />
            <Incidents profiles={data.profiles} />
            <Activity query={query} />
            <div class="profiles">
              {data.profiles.map((profile) => (
                <Profile key={profile.name} profile={profile} now={data.now} />
              ))}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

import type { ProfileOverview } from "../../api/overview.types.ts";
import { Badge, Card, href, Icon, Prose, plural, type Query, Time } from "../kit/index.ts";
import { useSeveralProfiles } from "../lib/profile.ts";

/** Where an incident is best looked into, by the start of its id. */
const PLACES: [prefix: string, label: string, page: string, query?: Query][] = [
  ["turn.parked", "See the parked turns", "inbox", { status: "parked" }],
  ["kanban.", "See the board", "board"],
  ["cron.", "See the schedules", "schedules"],
];

function Shortcut({ id, profile }: { id: string; profile: string }) {
  const [, label, page, query] = PLACES.find(([prefix]) => id.startsWith(prefix)) ?? [];
  return page ? <a href={href([page], { ...query, profile })}>{label}</a> : null;
}

export function Incidents({ profiles }: { profiles: ProfileOverview[] }) {
  const namesProfiles = useSeveralProfiles();
  const open = profiles.flatMap(({ name, incidents }) => incidents.map((one) => ({ ...one, profile: name })));
  if (open.length === 0) return null;
  return (
    <Card flush title={plural(open.length, "open incident")} actions={<a href={href(["doctor"])}>Ask the doctor</a>}>
      <ul class="list">
        {open.map(({ profile, id, subject, title, evidence, remedy, count, firstSeen }) => (
          <li key={`${profile} ${id} ${subject}`} class="incident bad">
            <Icon name="error" />
            <div class="grow">
              <div class="row">
                <h3>{title}</h3>
                {namesProfiles && <Badge>{profile}</Badge>}
                <span class="muted small incident-age">
                  <span class="mono">{id}</span> · began <Time at={firstSeen} />
                  {count > 1 && ` · seen ${plural(count, "time")}`}
                </span>
              </div>
              <p class="lines">
                <Prose text={subject && !evidence.includes(subject) ? `${subject}: ${evidence}` : evidence} />
              </p>
              <p class="muted">
                <Prose text={remedy} /> <Shortcut id={id} profile={profile} />
              </p>
            </div>
          </li>
        ))}
      </ul>
    </Card>
  );
}

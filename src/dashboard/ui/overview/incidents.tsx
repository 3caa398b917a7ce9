import type { ProfileOverview } from "../../api/overview.types.ts";
import { Badge, Card, href, Icon, Prose, plural, Time } from "../kit/index.ts";
import { useSeveralProfiles } from "../lib/profile.ts";

export function Incidents({ profiles }: { profiles: ProfileOverview[] }) {
  const namesProfiles = useSeveralProfiles();
  const open = profiles.flatMap(({ name, incidents }) => incidents.map((one) => ({ ...one, profile: name })));
  if (open.length === 0) return null;
  return (
    <Card
      flush
      title={plural(open.length, "open incident")}
      actions={
        <a href={href(["doctor"], { profile: namesProfiles ? open[0]?.profile : profiles[0]?.name })}>Ask the doctor</a>
      }
    >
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
                <Prose text={remedy} />
              </p>
            </div>
          </li>
        ))}
      </ul>
    </Card>
  );
}

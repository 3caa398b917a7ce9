import type { ComponentChildren } from "preact";
import type { ChannelOverview, ProfileOverview } from "../../api/overview.types.ts";
import { Badge, bytes, Card, duration, Facts, href, Notice, Prose, plural, Time, type Tone } from "../kit/index.ts";
import { Nodes } from "./nodes.tsx";

function standingOf({ ok, running, frozen }: ProfileOverview): [Tone, string] {
  if (frozen) return ["bad", "Frozen"];
  if (!running) return [ok ? "plain" : "bad", "Stopped"];
  return ok ? ["good", "Working"] : ["bad", "Needs attention"];
}

interface PartProps {
  part: Pick<ChannelOverview, "name" | "fault" | "lastSuccess">;
  note: string;
  children?: ComponentChildren;
}

/** A channel or a provider. It is green only once it has done something. */
function Part({ part: { name, fault, lastSuccess }, note, children }: PartProps) {
  const [tone, word] = fault ? ["bad", "Failing"] : lastSuccess ? ["good", "Working"] : ["plain", "Not used yet"];
  return (
    <li class={`part ${tone}`}>
      <span class="light" role="img" aria-label={word} title={word} />
      <div class="grow">
        <p class="clip two" title={`${name}: ${note}`}>
          <strong>{name}</strong> <span class="muted small">{note}</span>
        </p>
        {fault && <p class="toned small">Failing: {fault}</p>}
        {children}
      </div>
      <span class="muted small">
        <Time at={lastSuccess} never="no success yet" />
      </span>
    </li>
  );
}

function Traffic({ channel: { lastReceived, lastSent } }: { channel: ChannelOverview }) {
  if (!lastReceived && !lastSent) return null;
  return (
    <p class="muted small">
      {lastReceived && (
        <>
          received <Time at={lastReceived} />
        </>
      )}
      {lastReceived && lastSent && ", "}
      {lastSent && (
        <>
          sent <Time at={lastSent} />
        </>
      )}
    </p>
  );
}

function Parts({ title, children }: { title: string; children: ComponentChildren[] }) {
  if (children.length === 0) return null;
  return (
    <div>
      <div class="parts-head muted">
        <h3>{title}</h3>
        <span>Last success</span>
      </div>
      <ul class="parts">{children}</ul>
    </div>
  );
}

export function Profile({ profile, now }: { profile: ProfileOverview; now: number }) {
  const { name, running, startedAt, memory, oldest, alertTargets, channels, providers, settingsFault } = profile;
  const [tone, standing] = standingOf(profile);
  const start = `kerux ${name === "default" ? "" : `-p ${name} `}gateway run`;
  const live = profile.nodes.filter(({ state }) => state !== "lost").length;
  const gateway =
    live > 0
      ? [plural(live, "node")]
      : [startedAt && `up ${duration(now - startedAt)}`, memory && bytes(memory), profile.pid && `pid ${profile.pid}`];
  return (
    <Card
      flush
      title={
        <>
          <span class="muted">Profile</span> {name}
        </>
      }
      actions={<Badge tone={tone}>{standing}</Badge>}
    >
      <div class="card-body stack">
        {settingsFault && (
          <Notice tone="bad" title="Its settings cannot be read">
            {settingsFault}
          </Notice>
        )}
        <div class="profile">
          <Facts
            items={[
              [
                "Gateway",
                running ? (
                  gateway.filter(Boolean).join(" · ")
                ) : (
                  <Prose key="start" text={`Start it with \`${start}\``} />
                ),
              ],
              ["Last answer", <Time key="answer" at={profile.lastSuccess} never="none yet" />],
              [
                "Longest wait",
                oldest && <a href={href(["inbox", oldest.id])}>{duration(Math.max(0, now - oldest.since))}</a>,
              ],
              ["Alerts", running && (alertTargets.join(", ") || <span class="muted">sent nowhere</span>)],
            ]}
          />
          <Parts title="Channels">
            {channels.map((channel) => (
              <Part key={channel.name} part={channel} note={channel.receiving ?? "sends only"}>
                <Traffic channel={channel} />
              </Part>
            ))}
          </Parts>
          <Parts title="Providers">
            {providers.map((provider, at) => (
              <Part key={at} part={provider} note={provider.role} />
            ))}
          </Parts>
        </div>
      </div>
      <Nodes profile={name} nodes={profile.nodes} now={now} />
    </Card>
  );
}

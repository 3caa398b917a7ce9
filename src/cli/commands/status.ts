import { formatLocalTime } from "../../base/time.ts";
import { runningGateway } from "../../home/owner.ts";
import { type Home, homeOf, listProfiles } from "../../home/paths.ts";
import { type Backlog, countBacklog } from "../../ledger/inbox.ts";
import { type Incident, openIncidents } from "../../ledger/incidents.ts";
import type { Store } from "../../store/store.ts";
import { requireHome, withStore } from "../context.ts";
import { isoTime, type Options, print, printJson } from "../output.ts";

interface ProfileStatus {
  name: string;
  running: boolean;
  pid: number | undefined;
  webhook_url: string | undefined;
  backlog: Backlog;
  incidents: Incident[];
}

export async function status(options: Options): Promise<void> {
  const home = requireHome(options);
  const homes = options.profile ? [home] : listProfiles(home.root).map((name) => homeOf(home.root, name));
  const profiles = await withStore(home, (store) => Promise.all(homes.map((each) => readStatus(each, store))));
  const ok = profiles.every((profile) => profile.incidents.length === 0 && !isStranded(profile));
  if (options.json)
    printJson({
      ok,
      profiles: profiles.map((profile) => ({ ...profile, incidents: profile.incidents.map(incidentJson) })),
    });
  else print(profiles.map(describe).join("\n\n"));
  process.exitCode = ok ? 0 : 1;
}

async function readStatus(home: Home, store: Store | undefined): Promise<ProfileStatus> {
  const gateway = runningGateway(home);
  return {
    name: home.profile,
    running: gateway !== undefined,
    pid: gateway?.pid,
    webhook_url: gateway?.webhook_url,
    backlog: store
      ? await countBacklog(store.read, home.profile)
      : { queued: 0, running: 0, waiting: 0, owed: 0, parked: 0 },
    incidents: store ? await openIncidents(store.read, home.profile) : [],
  };
}

function isStranded({ running, backlog }: ProfileStatus): boolean {
  return !running && Object.values(backlog).some((count) => count > 0);
}

function describe(profile: ProfileStatus): string {
  const { name, running, pid, webhook_url, backlog, incidents } = profile;
  const counts = Object.entries(backlog).flatMap(([state, count]) => (count > 0 ? [`${count} ${state}`] : []));
  return [
    `${name}: ${running ? `running (pid ${pid})${webhook_url ? `, webhooks at ${webhook_url}` : ""}` : "not running"}`,
    `  Messages: ${counts.join(", ") || "none unfinished"}${isStranded(profile) ? ". They need `kerux gateway run`." : ""}`,
    ...incidents.flatMap(({ title, finding, first_seen, evidence, remedy }) => [
      `  ! ${title} (${finding}, since ${formatLocalTime(first_seen)})`,
      `      ${evidence}`,
      `      ${remedy}`,
    ]),
  ].join("\n");
}

function incidentJson({ finding, subject, title, evidence, remedy, count, first_seen, last_seen }: Incident): object {
  return {
    id: finding,
    subject,
    title,
    evidence,
    remedy,
    count,
    first_seen: isoTime(first_seen),
    last_seen: isoTime(last_seen),
  };
}

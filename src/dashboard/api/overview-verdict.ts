import { CATALOGUE, type FindingId } from "../../base/findings.ts";
import { plural } from "../../base/text.ts";
import type { IncidentOverview, ProfileOverview, Verdict } from "./overview.types.ts";

const START = "`kerux gateway run`";

/** Puts the profiles' `ok` in words, naming the fault that matters most. */
export function verdictOn(profiles: readonly ProfileOverview[]): Verdict {
  const names = (some: readonly ProfileOverview[]): string => some.map(({ name }) => name).join(", ");
  const where = (some: readonly ProfileOverview[]): string => (profiles.length > 1 ? ` in ${names(some)}` : "");
  const troubled = profiles.filter(({ ok }) => !ok);
  const stranded = profiles.filter(({ stranded }) => stranded);
  const stopped = profiles.filter(({ running }) => !running);
  const unreadable = profiles.filter(({ settingsFault }) => settingsFault);

  if (troubled.length > 0) {
    const incidents = troubled.flatMap(({ incidents }) => incidents);
    const [worst] = incidents.toSorted((a, b) => rank(a) - rank(b));
    const sentences = [
      incidents.length > 0 &&
        `${plural(incidents.length, "open incident")}${where(troubled.filter(({ incidents }) => incidents.length > 0))}.`,
      stranded.length > 0 &&
        `${plural(unfinished(stranded), "unfinished message")}${where(stranded)} cannot go on until a gateway runs: ${START}.`,
    ];
    const headline =
      worst && (stranded.length === 0 || rank(worst) === 0)
        ? worst.title
        : "Messages are waiting, and no gateway is running";
    return { ok: false, state: "trouble", headline, detail: sentences.filter(Boolean).join(" ") };
  }
  if (stopped.length === profiles.length) {
    const next =
      unreadable.length > 0
        ? `None can start until the settings${where(unreadable)} are mended.`
        : `Start one with ${START}.`;
    return {
      ok: true,
      state: "stopped",
      headline: "No gateway is running",
      detail: `Nothing is waiting, and nothing can arrive. ${next}`,
    };
  }
  const count = unfinished(profiles);
  const work =
    count > 0
      ? `No open incident, and ${plural(count, "message")} under way.`
      : "No open incident, and nothing waiting.";
  const detail = stopped.length > 0 ? `${work} Not running: ${names(stopped)}.` : work;
  return {
    ok: true,
    state: "working",
    headline: stopped.length > 0 ? "What is running works" : "Everything is working",
    detail,
  };
}

/** What stops everything comes first, and a parked message after the fault that may have parked it. */
function rank({ id }: IncidentOverview): number {
  if (["gateway.frozen", "storage.corrupt", "storage.unavailable", "storage.unreachable"].includes(id)) return 0;
  if (CATALOGUE[id as FindingId]?.level !== "error") return 3;
  return id.startsWith("turn.") ? 2 : 1;
}

function unfinished(profiles: readonly ProfileOverview[]): number {
  return profiles.flatMap(({ backlog }) => Object.values(backlog)).reduce((sum, count) => sum + count, 0);
}

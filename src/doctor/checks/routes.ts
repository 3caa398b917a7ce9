import { UserError } from "../../base/errors.ts";
import type { Problem } from "../../base/findings.ts";
import { plural } from "../../base/text.ts";
import { formatLocalTime } from "../../base/time.ts";
import { describeShut, ofMember } from "../../channels/webhook/route-review.ts";
import type { Route } from "../../channels/webhook/routes.ts";
import { missingJobs } from "../../cron/route-jobs.ts";
import type { LogLine } from "../../hermes/log.ts";
import { names, readFlag } from "../../home/fields.ts";
import { loadNamed } from "../../skills/bundles.ts";
import { skillProblems } from "../../skills/render.ts";
import { column, rows } from "../../store/inspect.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { observed, quote } from "../evidence/quote.ts";
import { gatewayCommand } from "../repairs/in-use.ts";
import type { Check, Observation } from "../types.ts";

const STUB = /^\[Failed to load skill: ([^\]]+)\]$/;
const STUB_LENGTH = "[Failed to load skill: ]".length;
const NEWEST_MESSAGES = 20_000;

/** Also of a route that only Hermes can serve. */
export function skillsOf({ state, written }: Route): string[] {
  return state === "disabled" || readFlag(written.deliver_only)
    ? []
    : (names.safeParse(written.skills ?? []).data ?? []);
}

/** A panel's skills are those of its members. */
function missingSkills(profile: ProfileEvidence, route: Route): Problem[] {
  const missingIn = ({ webhookSkills, home }: ProfileEvidence): Problem[] =>
    skillProblems(loadNamed(webhookSkills, home, skillsOf(route)).loads, route.name);
  if (!route.written.panel) return missingIn(profile.sibling(String(route.written.profile)) ?? profile);
  return (route.state === "open" ? (route.panel?.profiles ?? []) : []).flatMap((name) => {
    const member = profile.sibling(name);
    return member && !("fault" in member.reading()) ? missingIn(member).map((problem) => ofMember(problem, name)) : [];
  });
}

export const routesAreSound: Check = {
  name: "webhook routes",
  ids: [
    "webhook.subscriptions_invalid",
    "webhook.route_invalid",
    "webhook.job_missing",
    "webhook.skill_missing",
    "webhook.skill_disabled",
  ],
  run(profile) {
    const subscriptions = profile.subscriptions();
    const found: Observation[] =
      subscriptions instanceof UserError
        ? [
            {
              id: "webhook.subscriptions_invalid",
              subject: "webhook_subscriptions.json",
              evidence: [subscriptions.message],
            },
          ]
        : [];
    const { home } = profile;
    found.push(...missingJobs(profile.routes(), home).map(observed));
    for (const route of profile.routes()) {
      if (
        route.state === "invalid" ||
        route.state === "no_secret" ||
        (route.state === "unsupported" && !profile.usedByHermes())
      ) {
        found.push({
          id: "webhook.route_invalid",
          subject: route.name,
          evidence: [describeShut(route, profile.settings())],
        });
      }
      const where =
        route.origin === "config"
          ? profile.written().at(["platforms", "webhook", "extra", "routes", route.name, "skills"])
          : home.subscriptions;
      const problems = missingSkills(profile, route);
      // A skill that is there and broken is reported once, by the check of the skills.
      for (const { finding, subject, evidence } of problems.filter((problem) => problem.finding !== "skills.invalid")) {
        // Hermes does not read a list that is stored as a string, so that is the fault to report.
        const isString =
          finding === "webhook.skill_disabled" &&
          typeof profile.setting("skills.disabled") === "string" &&
          profile.usedByHermes();
        found.push({
          id: finding,
          subject,
          evidence: [`${where} (profile ${profile.name}): ${evidence}`],
          severity: isString ? "info" : undefined,
        });
      }
    }
    return found;
  },
};

export const skillsAreReadable: Check = {
  name: "skills",
  ids: ["skills.invalid"],
  run: ({ skills }) =>
    skills.list().flatMap(({ state, reason, malformed, path }): Observation[] => {
      const fault = state === "unreadable" || state === "empty" ? reason : malformed && `${path}, ${malformed}`;
      return fault ? [{ id: "skills.invalid", subject: path, evidence: [fault] }] : [];
    }),
};

/** Each accepted webhook of the routes that load this skill, with the length of its prompt. */
async function deliveriesWith(profile: ProfileEvidence, skill: string): Promise<{ line: LogLine; length: number }[]> {
  const routes =
    "fault" in profile.reading() ? [] : profile.routes().filter((route) => skillsOf(route).includes(skill));
  return (await profile.log()).flatMap((line) => {
    const [, route, length] = /^\[webhook\] POST .*\broute=(\S+) prompt_len=(\d+)/.exec(line.message) ?? [];
    return routes.some(({ name }) => name === route) ? [{ line, length: Number(length) }] : [];
  });
}

async function restartAndResend(profile: ProfileEvidence): Promise<string> {
  return `Run \`${await gatewayCommand(profile, "restart")}\`, and have the senders repeat those deliveries: their text is lost.`;
}

export const stubsInLog: Check = {
  name: "prompt lengths",
  ids: ["skills.stub_in_log"],
  async run(profile) {
    const found: Observation[] = [];
    for (const skill of new Set(profile.routes().flatMap(skillsOf))) {
      const deliveries = await deliveriesWith(profile, skill);
      const stubs = deliveries.slice(
        deliveries.findLastIndex(({ length }) => length !== STUB_LENGTH + skill.length) + 1,
      );
      const last = stubs.at(-1);
      if (!last) continue;
      const evidence = [
        `The last ${plural(stubs.length, "prompt")} had the length of the stub for ${skill}`,
        quote(last.line),
      ];
      found.push({ id: "skills.stub_in_log", subject: skill, evidence, remedy: await restartAndResend(profile) });
    }
    return found;
  },
};

export const stubsInHistory: Check = {
  name: "skill stubs in history",
  ids: ["skills.stub_in_history"],
  blocking: true,
  async run(profile) {
    // `+id` keeps SQLite on the narrow index, so that a large file's rows are not all read.
    const recent = `role = 'user' AND id IN (SELECT id FROM messages WHERE timestamp >= ? ORDER BY +id DESC LIMIT ${NEWEST_MESSAGES})`;
    const stubs = profile.readState((db) => {
      const query = `SELECT trim(content, char(10, 32)) AS text, timestamp, session_id FROM messages WHERE ${recent} AND content LIKE '[Failed to load skill:%' ORDER BY timestamp`;
      return rows<{ text: string; timestamp: number; session_id: string }>(db, query, profile.since / 1000).flatMap(
        (row) => {
          const skill = STUB.exec(row.text)?.[1];
          return skill ? [{ ...row, skill }] : [];
        },
      );
    });
    const found: Observation[] = [];
    for (const [skill, last] of new Map(stubs?.map((stub) => [stub.skill, stub]))) {
      const loadedLater = `SELECT 1 FROM messages WHERE ${recent} AND content GLOB '[[][IS]*' AND instr(substr(content, 1, 400), ?) LIMIT 1`;
      const isCured =
        profile.readState((db) => column(db, loadedLater, last.timestamp + 0.001, skill).length > 0) ||
        (await deliveriesWith(profile, skill)).some(
          ({ line, length }) => line.time > last.timestamp * 1000 && length !== STUB_LENGTH + skill.length,
        );
      if (isCured) continue;
      const count = plural(stubs?.filter((stub) => stub.skill === skill).length ?? 0, "user message");
      const evidence = [
        `state.db: ${count} held only "${last.text}", the last at ${formatLocalTime(last.timestamp * 1000)} in session ${last.session_id}`,
      ];
      found.push({ id: "skills.stub_in_history", subject: skill, evidence, remedy: await restartAndResend(profile) });
    }
    return found;
  },
};

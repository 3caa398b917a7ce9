import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { sql } from "kysely";
import { messageOf } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import type { Severity } from "../../base/findings.ts";
import { parseJsonObject } from "../../base/json.ts";
import { asMapping } from "../../base/records.ts";
import { countCharacters, plural } from "../../base/text.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import type { Skill } from "../../skills/library.ts";
import { jsonAt } from "../../store/dialect.ts";
import { column } from "../../store/inspect.ts";
import { readLedger } from "../../store/open.ts";
import type { Db } from "../../store/store.ts";
import { skillsOf } from "../checks/routes.ts";
import { isUnreadable } from "../evidence/damage.ts";
import { readJobs } from "../evidence/jobs.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import type { Metric } from "./metrics.ts";

/** About 5,000 tokens, on every turn that loads it. */
const LARGE_SKILL = 20_000;
const SUPPORT_PATH = /(?<![\w/.-])(?:\.\/)?((?:references|templates|scripts|assets)\/[\w./-]*\w\.\w+)(?![\w*{<$-])/g;

const SEVERITY = {
  invalid: "warning",
  duplicate: "warning",
  missing: "warning",
  disabled_but_referenced: "warning",
  dead_link: "warning",
  shadowed: "info",
  large: "info",
  never_used: "info",
} as const satisfies Record<string, Severity>;

export interface SkillIssue {
  kind: keyof typeof SEVERITY;
  severity: Severity;
  skill: string;
  path: string | undefined;
  detail: string;
}

export async function auditSkills(
  profile: ProfileEvidence,
  skip: (why: string) => void,
): Promise<{ issues: SkillIssue[]; metrics: Metric[] }> {
  const skills = profile.skills.list();
  const issues: SkillIssue[] = [];
  const report = (kind: SkillIssue["kind"], { name, path }: { name: string; path?: string }, detail: string): unknown =>
    issues.push({ kind, severity: SEVERITY[kind], skill: name, path, detail });

  const orNone = async <T>(what: string, read: () => T[] | Promise<T[]>): Promise<T[]> => {
    try {
      return await read();
    } catch (error) {
      if (!isUnreadable(error)) throw error;
      skip(`${what} are left out: ${messageOf(error)}`);
      return [];
    }
  };

  const jobs = await orNone("Scheduled jobs", () => readJobs(profile.home));
  const references = [
    ...profile
      .routes()
      .flatMap((route) =>
        skillsOf(route).map((name) => ({ name, by: `route ${route.name}`, library: profile.webhookSkills })),
      ),
    ...jobs.flatMap((job) =>
      (job.enabled && !job.profile ? job.skills : []).map((name) => ({
        name,
        by: `job ${job.name}`,
        library: profile.skills,
      })),
    ),
  ];
  const calls = [
    ...(await orNone("Hermes's uses of skills", () => hermesCalls(profile))),
    ...(await orNone("Kerux's uses of skills", () => keruxUses(profile))),
  ];
  const used = usedNames(profile, calls);
  for (const { name, by, library } of references) {
    const [skill] = library.find(name);
    if (skill) used.add(skill.name);
    if (skill?.state === "disabled") report("disabled_but_referenced", skill, `${by} names it, and ${skill.reason}`);
    if (!skill && !existsSync(join(profile.home.dir, "skill-bundles", `${name}.yaml`)))
      report("missing", { name }, `${by} names it, and it is not there`);
  }

  let characters = 0;
  for (const skill of skills) {
    for (const fault of skill.state === "empty" || skill.state === "unreadable" ? [skill.reason ?? ""] : skill.warnings)
      report("invalid", skill, fault);
    const twin =
      skill.state === "shadowed" && skills.find(({ name, state }) => name === skill.name && state === "enabled");
    // A copy in the home that overrides an external folder's is usually meant. Two in one folder are not.
    if (twin) report(rootOf(twin) === rootOf(skill) ? "duplicate" : "shadowed", skill, skill.reason ?? "");
    if (skill.state !== "enabled") continue;

    const text = readText(skill.path) ?? "";
    characters += countCharacters(text);
    const dead = new Set(
      Array.from(text.matchAll(SUPPORT_PATH), ([, path = ""]) => path).filter(
        (path) => !existsSync(join(dirname(skill.path), path)),
      ),
    );
    for (const path of dead) report("dead_link", skill, `it refers to ${path}, which is not in its folder`);
    if (countCharacters(text) > LARGE_SKILL)
      report("large", skill, `it has ${plural(countCharacters(text), "character")}; move the details to references/`);
    if (!used.has(skill.name)) report("never_used", skill, "no route or job names it, and no use of it is on record");
  }

  const metrics: Metric[] = [
    { name: "enabled skills", unit: "count", value: skills.filter(({ state }) => state === "enabled").length },
    { name: "text of enabled skills", unit: "characters", value: characters },
    { name: "warnings", unit: "count", value: issues.filter(({ severity }) => severity === "warning").length },
  ];
  return {
    issues: issues.sort((a, b) => Object.keys(SEVERITY).indexOf(a.kind) - Object.keys(SEVERITY).indexOf(b.kind)),
    metrics,
  };
}

function rootOf({ path, relative }: Skill): string {
  return path.slice(0, -join(relative, "SKILL.md").length);
}

function hermesCalls(profile: ProfileEvidence): string[] {
  const query = "SELECT tool_calls FROM messages WHERE tool_calls LIKE '%skill_view%'";
  return profile.readState((db) => column<string>(db, query)) ?? [];
}

async function keruxUses({ home, name }: ProfileEvidence): Promise<string[]> {
  const read = (db: Db) =>
    sql<{ used: string }>`
      select distinct coalesce(${jsonAt(db, "data", ["skills"])}, ${jsonAt(db, "data", ["message", "toolCalls"])}, '') as used
      from steps join turns on turns.id = turn_id
      where profile = ${name} and (type = 'prompt' or (type = 'model_reply' and data like '%"skill_view"%'))`.execute(
      db,
    );
  return (await readLedger(ledgerOf(home), read))?.rows.map(({ used }) => used) ?? [];
}

/** From Hermes's counters, and from the names in the JSON of `calls`. */
function usedNames(profile: ProfileEvidence, calls: readonly string[]): Set<string> {
  const usage =
    parseJsonObject(readText(join(profile.home.dir, "skills", ".usage.json"), { lenient: true }) ?? "") ?? {};
  const counted = Object.keys(usage).filter(
    (name) => Number(asMapping(usage[name]).use_count) > 0 || Number(asMapping(usage[name]).view_count) > 0,
  );
  const mentioned = calls.flatMap((text) =>
    Array.from(text.matchAll(/"name\\?":\s*\\?"([^"\\]+)/g), ([, name = ""]) => name),
  );
  return new Set([
    ...counted,
    ...[...new Set(mentioned)].flatMap((name) => profile.skills.find(name).map((skill) => skill.name)),
  ]);
}

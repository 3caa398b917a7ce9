import { plural } from "../../base/text.ts";
import type { OpenRoute } from "../../channels/webhook/routes.ts";
import type { Setup } from "../../gateway/setup.ts";
import { dryRun, type Run } from "../../gateway/sources/webhook-dry-run.ts";
import { print, printJson, table } from "../output.ts";

interface Asked {
  body: string;
  event: string;
  json: boolean | undefined;
}

export async function showDryRun(owner: Setup, route: OpenRoute, { body, event, json }: Asked): Promise<void> {
  const result = await dryRun(owner, route, { body, event, label: "--payload" });
  if (result.kind === "ignored") {
    const { reason } = result;
    return json ? printJson({ status: "ignored", reason }) : print(`The event would be ignored: ${reason}.`);
  }
  const { conversation, coalesceKey, job, panel, targets, notices, problems, message, runs } = result;
  if (problems.length > 0) process.exitCode = 1;

  if (json) {
    const { prompt = message, ...only } = (!panel && runs[0]) || { skills: [], tools: [] };
    return printJson({
      ...{ route: route.name, event, conversation, coalesce_key: coalesceKey },
      ...{ cron_job: job, targets, notices, problems, prompt, ...only, members: panel && runs },
    });
  }
  const facts = [
    ["Route", `${route.name}, event ${event}`],
    ["Conversation", conversation],
    ["Coalesce key", coalesceKey],
    ["Job", job],
    ["Panel", panel && `${panel.profiles.join(", ")}; quorum ${panel.quorum}`],
    ["Targets", targets.join(", ")],
    ...notices.map((notice) => ["Warning", notice]),
    ...problems.map((problem) => ["Problem", problem]),
  ].flatMap(([label = "", value]) => (value ? [[label, value]] : []));
  const rest = runs.length > 0 ? runs.map(formatRun) : [`--- Message ---\n${message}`];
  print([table(facts), ...rest].join("\n\n"));
}

function formatRun({ profile, system, prompt, skills, tools }: Run): string {
  const facts = [
    ["Profile", profile],
    ...skills.map((skill) => [
      "Skill",
      `${skill.name}: ${"problem" in skill ? `NOT LOADED: ${skill.problem}` : `${plural(skill.characters, "character")}, ${skill.path}`}`,
    ]),
    ["Tools", tools.join(", ") || "none"],
  ];
  return `${table(facts)}\n\n--- System prompt ---\n${system}\n\n--- Message ---\n${prompt}`;
}

import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../base/files.ts";
import { SECOND } from "../base/time.ts";
import { replaceFile } from "../home/edit.ts";
import type { Home } from "../home/paths.ts";
import type { Settings } from "../home/settings.ts";
import { cronPath } from "./paths.ts";
import type { Run } from "./runs.ts";
import { formatClock } from "./zone.ts";

const OUTPUT_NAME = /^\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\.md$/;

/** Oldest first. */
function outputFiles(home: Home, job: string): string[] {
  const folder = cronPath(home, "output", job);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => OUTPUT_NAME.test(name)) : [];
  return names.sort().map((name) => join(folder, name));
}

/** Writing a run's file again replaces it. */
export function writeOutput(run: Run, response: string | undefined, { home, config, mask }: Settings): void {
  const { turn, plan, status, reason } = run;
  const mark = `**Turn:** ${turn.id}`;
  const head = [
    `**Job ID:** ${plan.job}`,
    `**Run Time:** ${formatClock(turn.received_at, config.timezone)}`,
    turn.kind === "script" ? "**Mode:** no_agent (script)" : `**Schedule:** ${plan.schedule}`,
    mark,
    plan.missed && `**Missed:** ${plan.missed}`,
  ];
  const error = reason && `## Error\n\n${reason}`;
  const body =
    turn.kind === "script"
      ? ["---", error || response || "(no output)"]
      : [`## Prompt\n\n${plan.prompt}`, response !== undefined && `## Response\n\n${response}`, error];
  const title = `# Cron Job: ${plan.name}${status === "ok" ? "" : " (FAILED)"}`;
  const text = [title, head.filter(Boolean).join("\n"), ...body].filter(Boolean).join("\n\n");

  const folder = cronPath(home, "output", plan.job);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const pathAt = (time: number): string =>
    join(folder, `${formatClock(time, config.timezone).replace(" ", "_").replaceAll(":", "-")}.md`);
  let time = turn.received_at;
  // Two runs may begin in one second, and the clock repeats an hour each autumn.
  while (readText(pathAt(time), { lenient: true })?.includes(mark) === false) time += SECOND;
  replaceFile(pathAt(time), `${mask(text)}\n`);

  const kept = config.cron.output_retention;
  for (const path of kept > 0 ? outputFiles(home, plan.job).slice(0, -kept) : []) rmSync(path, { force: true });
}

/** What the job's newest run gave, without its prompt. Undefined when it has not run. */
export function latestOutput(home: Home, job: string): string | undefined {
  const path = outputFiles(home, job).at(-1);
  const text = path && readText(path, { lenient: true });
  // The prompt follows the head. What a script printed follows a rule, and may hold any number of such headings.
  return text?.replace(/^((?:(?!---\n).*\n){0,10}?)## Prompt\n[\s\S]*?\n(?=## (Response|Error)\n)/, "$1").trim();
}

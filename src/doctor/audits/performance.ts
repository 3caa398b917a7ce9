import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { buildPrompt } from "../../agent/prompt.ts";
import { buildSystem } from "../../agent/system-prompt.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import { countCharacters } from "../../base/text.ts";
import { stateDatabase } from "../../hermes/sessions.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { isClustered } from "../../home/ledger-review.ts";
import type { Home } from "../../home/paths.ts";
import { readStandingContext } from "../../memory/context.ts";
import { mainWindow } from "../../models/window.ts";
import { loadNamed } from "../../skills/bundles.ts";
import { renderIndex, renderSkill } from "../../skills/render.ts";
import { ledgerBytes } from "../../store/dialect.ts";
import { column } from "../../store/inspect.ts";
import { readLedger } from "../../store/open.ts";
import { toOffer, toolStates } from "../../tools/choose.ts";
import { skillsOf } from "../checks/routes.ts";
import { fileSize, isUnreadable } from "../evidence/damage.ts";
import type { Install } from "../evidence/install.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { type Metric, timing } from "./metrics.ts";

const NEWEST_STEPS = 5000;

/** Sizes as they are now, and the timings of the last day that came after `since`. */
export async function measure(install: Install, since: number, skip: (why: string) => void): Promise<Metric[]> {
  const { root } = install.scope;
  const metrics = [
    ...(await ledgerSize(install.main.home, skip)),
    ...databaseSize("kanban.db", join(root, "kanban.db")),
  ];
  for (const profile of install.examined) {
    for (const gather of [promptSizes, hermesPromptSize, fileSizes, timings]) {
      try {
        const own = await gather(profile, Math.max(since, profile.since));
        metrics.push(...own.map((metric) => ({ ...metric, name: `${profile.name}: ${metric.name}` })));
      } catch (error) {
        if (!isUnreadable(error)) throw error;
        skip(`Profile ${profile.name} was measured only in part: ${messageOf(error)}`);
      }
    }
  }
  return metrics;
}

async function ledgerSize(home: Home, skip: (why: string) => void): Promise<Metric[]> {
  if (!isClustered(home)) return databaseSize("kerux.db", home.database);
  try {
    const value = await readLedger(ledgerOf(home), ledgerBytes);
    return value === undefined ? [] : [{ name: "ledger in PostgreSQL", unit: "bytes", value }];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    skip(`The ledger was not measured: ${error.message}`);
    return [];
  }
}

function databaseSize(name: string, file: string): Metric[] {
  return existsSync(file) ? [{ name, unit: "bytes", value: fileSize(file) + fileSize(`${file}-wal`) }] : [];
}

function fileSizes({ home }: ProfileEvidence): Metric[] {
  const folder = join(home.dir, "logs");
  const logs = (existsSync(folder) ? readdirSync(folder) : []).reduce(
    (sum, name) => sum + fileSize(join(folder, name)),
    0,
  );
  return [...databaseSize("state.db", stateDatabase(home)), { name: "logs", unit: "bytes", value: logs }];
}

const size = (name: string, text: string): Metric => ({ name, unit: "characters", value: countCharacters(text) });

/** What Kerux would send before the first word of a payload. */
async function promptSizes(profile: ProfileEvidence): Promise<Metric[]> {
  const settings = profile.settings();
  const { webhookSkills: skills, home } = profile;
  const { tools, toolsets, broken } = toOffer(await toolStates(settings, "webhook"));
  const offered = { tools: tools.map(({ name }) => name), toolsets };
  const skillIndex = renderIndex(skills, offered);
  const system = buildSystem({
    ...{ setting: "event", platform: "webhook", tools: offered.tools, skillIndex, unavailable: broken },
    date: new Date().toDateString(),
    context: readStandingContext(settings, mainWindow(settings)),
    operatorPrompt: settings.config.agent.system_prompt,
  });
  const promptWith = (names: string[]): ReturnType<typeof buildPrompt> =>
    buildPrompt({
      ...{ setting: "event", system, payload: "", notices: [], tools },
      skills: loadNamed(skills, home, names),
      renderSkill: (skill, text) => renderSkill(skill, text, settings),
    });
  const routes = profile.routes().filter((route) => skillsOf(route).length > 0);
  const ofRoutes = routes.map(async (route) =>
    size(`skills of route ${route.name}`, (await promptWith(skillsOf(route))).preface),
  );
  return [
    size("system prompt under Kerux", system),
    size("skill index", skillIndex),
    size("tool schemas under Kerux", JSON.stringify((await promptWith([])).tools)),
    ...(await Promise.all(ofRoutes)),
  ];
}

function hermesPromptSize(profile: ProfileEvidence): Metric[] {
  const query = "SELECT length(system_prompt) FROM sessions WHERE system_prompt != '' ORDER BY started_at DESC LIMIT 1";
  const lengths = profile.readState((db) => column<number>(db, query)) ?? [];
  return lengths.map((value) => ({ name: "system prompt of Hermes's last session", unit: "characters", value }));
}

/** Slowest first. */
async function timings(profile: ProfileEvidence, since: number): Promise<Metric[]> {
  const samples = new Map<string, number[]>();
  const add = (name: string, ms: number): unknown => samples.get(name)?.push(ms) ?? samples.set(name, [ms]);

  for (const { message } of (await profile.log()).filter(({ time }) => time >= since)) {
    const [, model, provider, latency] =
      /^API call #\d+: model=(\S+) provider=(\S+).* latency=([\d.]+)s/.exec(message) ?? [];
    if (latency) add(`model ${provider}/${model}`, Number(latency) * 1000);
    const [, tool, seconds] = /^tool (\S+) completed \(([\d.]+)s/.exec(message) ?? [];
    if (seconds) add(`tool ${tool}`, Number(seconds) * 1000);
  }

  const steps = await readLedger(ledgerOf(profile.home), (db) =>
    db
      .selectFrom("steps")
      .innerJoin("turns", "turns.id", "steps.turn_id")
      .select(["steps.turn_id", "steps.at", "steps.type", "steps.data"])
      .where("turns.profile", "=", profile.name)
      .where("steps.at", ">=", since)
      .where("steps.type", "in", ["model_reply", "tool_start", "tool_result"])
      .orderBy("steps.id", "desc")
      .limit(NEWEST_STEPS)
      .execute(),
  );
  const toolStarts = new Map<string, number>();
  for (const { turn_id, at, type, data } of steps?.reverse() ?? []) {
    const { provider, model, ms, name, callId } = JSON.parse(data);
    const call = `${turn_id} ${callId}`;
    if (type === "model_reply") add(`model ${provider}/${model}`, ms);
    else if (type === "tool_result" && toolStarts.has(call)) add(`tool ${name}`, at - (toolStarts.get(call) ?? at));
    if (type === "tool_start") toolStarts.set(call, at);
    else toolStarts.delete(call);
  }
  return Array.from(samples, ([name, values]) => timing(name, values)).sort((a, b) => b.value - a.value);
}

import { Hono } from "hono";
import * as z from "zod";
import { StorageError, UserError } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import type { Entry } from "../../cron/file.ts";
import type { Changes } from "../../cron/manage.ts";
import { names, optional, whole } from "../../home/fields.ts";
import { FileError } from "../../home/file-error.ts";
import { anyFlag, check, readBody } from "../body.ts";
import { ApiError, invalid } from "../errors.ts";
import type { ApiEnv, Call } from "../types.ts";

const text = z.string("expected a string").nullish();
const fields = z.looseObject({
  name: text,
  schedule: text,
  prompt: text,
  deliver: optional(names),
  skills: optional(names),
  skill: optional(names),
  // Hermes's PATCH takes the stored form.
  repeat: z.union([whole(1), z.object({ times: whole(1).nullable() })], "expected a whole number above 0").nullish(),
  enabled: anyFlag,
});

/** A home with no jobs loads none of this. */
async function load() {
  const parts = await Promise.all([
    import("../../cron/manage.ts"),
    import("../../cron/view.ts"),
    import("../../cron/job.ts"),
    import("../../cron/fire.ts"),
  ]);
  return { ...parts[0], ...parts[1], ...parts[2], ...parts[3] };
}

type Cron = Awaited<ReturnType<typeof load>>;

export const jobs = new Hono<ApiEnv>()
  .basePath("/api/jobs")
  .get("/", async (c) => {
    const { include_disabled = false } = check(z.object({ include_disabled: anyFlag }), c.req.query());
    return c.json({ jobs: await withCron(({ listJobs }) => listJobs(c.var.profile.settings, include_disabled)) });
  })
  .post("/", async (c) => {
    const changes = await readChanges(c);
    if (!changes.schedule) throw invalid("schedule", "A job needs a schedule.");
    return answer(c, ({ createJob }) => createJob(c.var.profile.settings, changes));
  })
  .get("/:id", (c) => answer(c, ({ lookUp }) => lookUp(c.var.profile.settings, c.req.param("id"))))
  .patch("/:id", async (c) => {
    const changes = await readChanges(c);
    if (Object.values(changes).every((value) => value === undefined))
      throw invalid(null, "There is nothing to change.");
    return change(c, changes);
  })
  .delete("/:id", async (c) => {
    await withCron(({ removeJob }) => removeJob(c.var.profile.settings, c.req.param("id")));
    return c.json({ ok: true });
  })
  .post("/:id/pause", (c) => change(c, { enabled: false }))
  .post("/:id/resume", (c) => change(c, { enabled: true }))
  .post("/:id/run", (c) =>
    withCron(async ({ lookUp, requireJob, runNow, viewJob }) => {
      const { settings, ledger, intake } = c.var.profile;
      const entry = lookUp(settings, c.req.param("id"));
      const job = requireJob(entry, settings.config.timezone);
      if (!(await intake.hasRoom(ledger.store.read)))
        throw new ApiError(429, "backlog_full", "The backlog is full (gateway.max_backlog).");
      const turn_id = await ledger.store.write((tx) => runNow(tx, ledger, job, settings));
      return c.json({ job: viewJob(entry, settings), turn_id });
    }),
  );

async function readChanges(c: Call): Promise<Changes> {
  const { name, schedule, prompt, deliver, skills, skill, repeat, enabled, ...others } = await readBody(c, fields);
  const [other] = Object.keys(others);
  if (other !== undefined) {
    const known = Object.keys(fields.shape).join(", ");
    throw invalid(null, `Unsupported job field: ${oneLine(other, 100)}. The API sets ${known}.`);
  }
  return {
    ...{ name: name ?? undefined, schedule: schedule ?? undefined, prompt: prompt ?? undefined },
    ...{ deliver, enabled, skills: skills ?? skill },
    repeat: typeof repeat === "object" ? (repeat?.times ?? 0) : repeat,
  };
}

function change(c: Call, changes: Changes): Promise<Response> {
  return answer(c, ({ updateJob }) => updateJob(c.var.profile.settings, c.req.param("id") ?? "", changes));
}

function answer(c: Call, work: (cron: Cron) => Entry | Promise<Entry>): Promise<Response> {
  return withCron(async (cron) => c.json({ job: cron.viewJob(await work(cron), c.var.profile.settings) }));
}

async function withCron<T>(work: (cron: Cron) => T | Promise<T>): Promise<T> {
  const cron = await load();
  try {
    return await work(cron);
  } catch (error) {
    if (!(error instanceof UserError) || error instanceof StorageError) throw error;
    if (error instanceof cron.NoSuchJob) throw new ApiError(404, "job_not_found", error.message);
    if (error instanceof FileError) throw new ApiError(503, "jobs_unreadable", error.message);
    throw invalid(null, error.message);
  }
}

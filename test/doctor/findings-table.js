import { rmSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../support/patient.js";

/** The secrets of the sample homes and the stand-ins, and those that tests plant. */
const SECRETS =
  /fake-router-key|tvly-fake|FAKE-telegram|fake-webhook-secret|test-model-key|test-telegram-token|route-secret|hush/;

/** A row that must raise `id` and no other problem. `names` is text that the finding must hold. */
export const fault = (id, how, plant, names = [], options = {}) => ({ id, how, plant, names, ...options });

/** A row that must raise `id` as `info`, and no problem. */
export const note = (id, how, plant, names, options) => fault(id, how, plant, names, { isInfo: true, ...options });

/** A row that must raise no problem, and none of the ids in `absent` at any level. */
export const quiet = (how, plant, options) => fault(undefined, how, plant, [], options);

export function expectVerdict(report, { id, isInfo, names = [], absent = [], skipped }) {
  const isProblem = !!id && !isInfo;
  expect(report.problems, JSON.stringify(report.findings.filter(({ severity }) => severity !== "info"))).toEqual(
    isProblem ? [id] : [],
  );
  expect(report.code, JSON.stringify(report.checks.skipped)).toBe(isProblem ? 1 : 0);
  expect(report.text).not.toMatch(SECRETS);
  const ids = report.findings.map((finding) => finding.id);
  if (id) expect(ids).toContain(id);
  expect(ids.filter((found) => absent.includes(found))).toEqual([]);
  const own = report.findings.filter((finding) => finding.id === id);
  const text = own.flatMap(({ title, evidence, remedy }) => [title, ...evidence, remedy]).join("\n");
  for (const name of [names].flat()) expect(text).toMatch(name);
  if (skipped) expect(report.checks.skipped.map(({ reason }) => reason).join("\n")).toMatch(skipped);
}

export const titled = (rows) =>
  rows.map((row) => [`${row.id ?? "quiet"}: ${row.how}${row.version ? ` (${row.version})` : ""}`, row]);

/**
 * Plants each row in its own copy of a sample home: `version`, or else 0.18. Its profiles are kept only with
 * `profiles: true`, which keeps the suite quick. `plant(patient, later)` may pass a clean-up to `later`.
 */
export function examineEach(rows) {
  test.for(titled(rows))("%s", async ([, row], { admit, onTestFinished }) => {
    const patient = admit(row.version);
    if (!row.profiles) rmSync(patient.home.path("profiles"), { recursive: true, force: true });
    await row.plant(patient, onTestFinished);
    // With no units to show, a shell's answer is the same and saves starting Node for each question.
    if (Object.keys(patient.units).length === 0)
      patient.home.write("../bin/systemctl", "#!/bin/sh\necho LoadState=not-found\n");
    expectVerdict(await patient.doctor(...(row.args ?? [])), row);
  });
}

export const all =
  (...plants) =>
  async (...args) => {
    for (const plant of plants) await plant(...args);
  };
export const edit = (file, from, to) => (patient) => patient.edit(file, from, to);
export const config = (from, to) => edit("config.yaml", from, to);
export const append = (file, text) => (patient) => patient.append(file, text);
export const write = (file, content) => (patient) => patient.home.write(file, content);
export const remove = (file) => (patient) => rmSync(patient.home.path(file), { recursive: true });
export const sql = (statements, file) => (patient) => patient.sql(statements, file);
export const unit = (name, properties, journal) => (patient) => patient.unit(name, properties, journal);
export const up = unit("hermes-gateway");

/** `lines` is a list of `[ms ago, record]`. */
export const log = (lines, file) => (patient) => {
  for (const [ago, record] of lines) patient.log(ago, record, file);
};

/** `count` rounds of `records`, `every` ms apart, the last of them `ago`. */
export const repeated = (count, every, ago, ...records) =>
  Array.from({ length: count }, (_, at) => ago + (count - 1 - at) * every).flatMap((time) =>
    records.map((record, at) => [time - at * 1000, record]),
  );

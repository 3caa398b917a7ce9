import { expect } from "vitest";
import { test } from "../support/patient.js";

test.for(["v0.11", "v0.16", "v0.18"])(
  "the %s home has no problem once it is a few days old",
  async (version, { admit, telegram }) => {
    const report = await admit(version).doctor();
    expect(report).toMatchObject({ code: 0, problems: [], schemaVersion: 1 });
    expect(report.findings.map(({ id }) => id)).toEqual(
      expect.arrayContaining(["sessions.empty", "sessions.untitled", "gateway.not_running"]),
    );
    expect(new Set(report.checks.skipped.map(({ check }) => check))).toEqual(new Set(["real completions"]));
    expect(telegram.calls.items.map(({ path }) => path.split("/").at(-1)).sort()).toEqual(["getMe", "getWebhookInfo"]);
  },
);

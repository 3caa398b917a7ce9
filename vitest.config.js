import { defineConfig } from "vitest/config";

/** What the ledger promises holds on both stores, so these run twice. */
const ON_BOTH_STORES = [
  "ledger/**/*",
  "gateway/{restart,mending}",
  "agent/loop",
  "webhooks/{callbacks,panels,receipts,route-tools}",
  "chat/{approvals,awkward}",
  "sessions/{commands,search}",
  "storage/housekeeping",
  "kanban/{board,workers}",
  "dashboard/{inbox,overview}",
].map((name) => `test/${name}.test.js`);
const ALL = ["test/**/*.test.js"];

const project = (name, include, testTimeout = 60_000) => ({
  define: { KERUX_VERSION: JSON.stringify("0.0.0-test") },
  // The limits are for a test that hangs. No test asserts a speed.
  test: { name, include, provide: { store: name }, testTimeout, hookTimeout: 60_000, maxConcurrency: 4 },
});

export default defineConfig({
  test: {
    // On PostgreSQL, the work of a gateway that is killed waits for its lease to end.
    projects: [
      project("sqlite", ALL),
      project("postgres", process.env.KERUX_TEST_WIDE ? ALL : ON_BOTH_STORES, 120_000),
    ],
    // Most of a test's time is spent waiting for a child process.
    maxWorkers: 3,
    reporters: ["default", "./test/support/skipped.js"],
    globalSetup: "test/support/postgres-setup.js",
  },
});

import { defineConfig } from "vitest/config";

/** What the ledger promises holds on both stores, so these run twice. */
const ON_BOTH_STORES = ["test/ledger/**/*.test.js"];
const ALL = ["test/**/*.test.js"];

const project = (name, include) => ({
  define: { KERUX_VERSION: JSON.stringify("0.0.0-test") },
  // The limits are for a test that hangs. No test asserts a speed.
  test: { name, include, provide: { store: name }, testTimeout: 60_000, hookTimeout: 60_000, maxConcurrency: 4 },
});

export default defineConfig({
  test: {
    projects: [project("sqlite", ALL), project("postgres", process.env.KERUX_TEST_WIDE ? ALL : ON_BOTH_STORES)],
    // Most of a test's time is spent waiting for a child process.
    maxWorkers: 3,
    globalSetup: "test/support/postgres-setup.js",
  },
});

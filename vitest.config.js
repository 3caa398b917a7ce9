import { defineConfig } from "vitest/config";

export default defineConfig({
  define: { KERUX_VERSION: JSON.stringify("0.0.0-test") },
  test: {
    include: ["test/**/*.test.js"],
    // Limits for a test that hangs. No test asserts a speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most of a test's time is spent waiting for a child process.
    maxWorkers: 3,
    maxConcurrency: 4,
  },
});

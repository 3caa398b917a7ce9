import { defineConfig } from "vitest/config";

// `npm run test:install`. It installs every dependency afresh, so it needs the registry and is no part of `npm test`.
export default defineConfig({
  define: { KERUX_VERSION: JSON.stringify("0.0.0-test") },
  test: { include: ["test/package/*.check.js"], testTimeout: 600_000, hookTimeout: 1_200_000 },
});

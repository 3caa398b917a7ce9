import { expect } from "vitest";
import { OPERATOR } from "../health/support.js";

export const ALERTS = { alerts: { deliver: `telegram:${OPERATOR}`, doctor_every: 0 } };

/** Each of these tests starts several nodes, and waits for their timers. */
export const MANY_PROCESSES = { timeout: 180_000 };

export const nameOf = (gateway) => /^Node (\S+)$/m.exec(gateway.banner)[1];

const preload = (code) => ["--import", `data:text/javascript,${encodeURIComponent(code)}`];

/** Options for a node that takes its host to have another name. */
export const onHost = (name) => ({
  node: preload(`import os from "node:os"; import module from "node:module";
    os.hostname = () => "${name}"; module.syncBuiltinESMExports();`),
});

export const onNodeVersion = (version) => ({
  node: preload(`Object.defineProperty(process.versions, "node", { value: "${version}" });`),
});

export const profileOf = async (home) => (await home.json("status")).profiles[0];

/** Nodes report on a timer, of which no event tells. */
export const eventually = (look, poll = expect.poll) => poll(look, { timeout: 90_000, interval: 500 });

export async function diagnose(home, ...args) {
  const { findings } = await home.json("doctor", "--offline", "--only", "cluster,storage,gateway,port", ...args);
  return Object.fromEntries(findings.map((finding) => [finding.id, finding]));
}

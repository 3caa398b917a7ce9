import { once } from "node:events";
import { expect } from "vitest";
import { test } from "../support/patient.js";
import { freePort } from "../support/ports.js";
import { preload } from "../support/surgery.js";

const RESTART = ["--fix", "--yes", "--restart", "--only", "service,dashboard"];
const STUCK = { ActiveState: "deactivating", SubState: "stop-sigterm" };
const orders = (patient) => patient.systemdCalls().filter((call) => /reset-failed|restart/.test(call));

/** A process with the command line `args`, which prints a line when it is ready. */
async function startProcess(home, args, code) {
  const child = home.spawn(args, { command: [process.execPath, "-e", `${code}; process.stdin.resume()`] });
  const ended = once(child, "exit").then(([, signal]) => signal);
  return { child, ended, said: String(await once(child.stdout, "data")).trim() };
}

test("a failed unit is reset and then restarted, and only with --restart", async ({ admit }) => {
  const patient = admit("v0.11");
  patient.unit("hermes-gateway", { ActiveState: "failed", SubState: "failed", Result: "start-limit-hit" });
  expect((await patient.doctor("--fix", "--yes", "--only", "service")).findings).toMatchObject([
    { fixable: false, fixed: false, repair: expect.stringContaining("--fix --restart") },
  ]);
  expect((await patient.doctor(...RESTART, "--dry-run")).code).toBe(1);
  expect(orders(patient)).toEqual([]);
  expect(await patient.doctor(...RESTART)).toMatchObject({
    code: 0,
    findings: [{ id: "service.failed", fixed: true }],
  });
  expect(orders(patient)).toEqual(
    ["reset-failed", "restart"].map((verb) => `systemctl --user ${verb} hermes-gateway.service`),
  );
});

test("a gateway that ignores SIGTERM gets SIGKILL", async ({ admit, home }) => {
  const patient = admit("v0.11");
  const code = "process.on('SIGTERM', () => console.log('ignored')); console.log('up')";
  const { child, ended } = await startProcess(home, ["hermes_cli.main", "gateway", "run"], code);
  patient.unit("hermes-gateway", { ...STUCK, MainPID: child.pid });
  const ignored = once(child.stdout, "data");
  const { findings } = await patient.doctor(...RESTART, { node: preload("fast-clock.js"), env: { CLOCK_SPEED: "5" } });
  expect(findings).toMatchObject([{ id: "service.stuck_stopping", fixed: true }]);
  expect([String(await ignored), await ended]).toEqual(["ignored\n", "SIGKILL"]);
  expect(orders(patient)).toEqual(["systemctl --user restart hermes-gateway.service"]);
});

test("a pid that is not that service is left alone", async ({ admit, home }) => {
  const patient = admit("v0.11");
  const { child } = await startProcess(home, ["an-editor"], "console.log('up')");
  patient.unit("hermes-gateway", { ...STUCK, MainPID: child.pid });
  expect((await patient.doctor(...RESTART)).findings).toMatchObject([
    { fixed: false, repair: expect.stringContaining("left alone") },
  ]);
  expect([child.signalCode, orders(patient)]).toEqual([null, []]);
});

test("a stalled dashboard is ended and restarted", async ({ admit, home }) => {
  const patient = admit("v0.11");
  const port = await freePort();
  const code = `require("http").createServer(() => {}).listen(${port}, "127.0.0.1", () => console.log("up"))`;
  const { child, ended } = await startProcess(home, ["hermes", "dashboard"], code);
  patient.unit("hermes-dashboard", { MainPID: child.pid, ExecStart: `hermes dashboard --port ${port}` });
  // The stand-in for systemd starts nothing, so the test does.
  const reborn = ended.then(() =>
    startProcess(
      home,
      [],
      `require("http").createServer((_, reply) => reply.end("{}")).listen(${port}, "127.0.0.1", () => console.log("up"))`,
    ),
  );
  expect(await patient.doctor(...RESTART)).toMatchObject({
    code: 0,
    findings: [{ id: "dashboard.stalled", fixed: true }],
  });
  expect([await ended, (await reborn).said]).toEqual(["SIGTERM", "up"]);
  expect(orders(patient)).toEqual(["systemctl --user restart hermes-dashboard.service"]);
});

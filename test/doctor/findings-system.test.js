import { once } from "node:events";
import { sendJson, serve } from "../support/http.js";
import { HOUR, MINUTE } from "../support/patient.js";
import { freePort } from "../support/ports.js";
import { all, append, examineEach, fault, note, quiet, repeated, unit, write } from "./findings-table.js";

const gateway = (properties, journal) => unit("hermes-gateway", properties, journal);
const EXITED = "hermes-gateway.service: Main process exited, code=exited, status=75/TEMPFAIL";
const FAILED = {
  ActiveState: "failed",
  SubState: "failed",
  Result: "start-limit-hit",
  ExecMainStatus: 1,
  NRestarts: 5,
};
const WAITING = { ActiveState: "activating", SubState: "auto-restart", Result: "exit-code", ExecMainStatus: 75 };
const loop = (every) => repeated(20, every, 3000, EXITED, "hermes-gateway.service: Failed with result 'exit-code'.");
const stopping = (since) =>
  gateway({ ActiveState: "deactivating", SubState: "stop-sigterm", StateChangeTimestampMonotonic: since });
const shown = (command) => `{ path=${command.split(" ")[0]} ; argv[]=${command} ; ignore_errors=no ; pid=0 }`;
const UNITS = "../.config/systemd/user";
const curl = (query) =>
  `/usr/bin/curl -s http://127.0.0.1:1/bot1000000001:FAKE-telegram-token-000000000000000/${query}`;

/** A dashboard that answers with `status`, or never. It leaves its address in `patient.dashboard`. */
const dashboard = (flags, status) => async (patient, later) => {
  const server = await serve((_, response) => status && sendJson(response, 200, { version: "0.18.0", ...status }));
  later(server.close);
  patient.dashboard = server;
  patient.unit("hermes-dashboard", { ExecStart: shown(`/opt/hermes dashboard ${flags} --port ${server.port}`) });
};
const OPEN = { auth_required: false };
const GATED = { auth_required: true };
const onLoopback = dashboard("--host 127.0.0.1", OPEN);
const gated = dashboard("--host 0.0.0.0", GATED);
const CONNECTION = "../.config/Hermes/connection.json";
const desktop =
  (authMode, mode = "remote") =>
  async (patient) => {
    const url = patient.dashboard?.url ?? `http://op:hush-password@127.0.0.1:${await freePort()}`;
    patient.home.write(CONNECTION, {
      mode,
      remote: { url, authMode, token: { encoding: "plain", value: "hush-token" } },
    });
  };
const basicAuth = append("config.yaml", "dashboard:\n  basic_auth:\n    username: op\n    password: hush-password\n");
const basicAuthInEnv = append(
  ".env",
  "HERMES_DASHBOARD_BASIC_AUTH_USERNAME=op\nHERMES_DASHBOARD_BASIC_AUTH_PASSWORD=hush-password\n",
);

const SMALL_DISK = `import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
  fs.statfsSync = () => ({ bavail: 1000, bsize: 4096 }); syncBuiltinESMExports();`;
const FEW_FILES_LEFT = "for (let n = 0; n < 70; n++) fs.openSync('/dev/null'); console.log(); process.stdin.resume()";
const nearlyOutOfFiles = async ({ home }) => {
  const command = ["sh", "-c", 'ulimit -n 100; exec "$@"', "sh", process.execPath, "-e", FEW_FILES_LEFT];
  const child = home.spawn(["hermes", "gateway", "run"], { command });
  home.write("gateway.pid", String(child.pid));
  await once(child.stdout, "data");
};

examineEach([
  fault("service.failed", "after a loop", gateway(FAILED, loop(15_000)), ["hermes-gateway", "reset-failed"], {
    version: "v0.11",
  }),
  fault(
    "service.failed",
    "a profile's unit",
    unit("hermes-gateway-reviewer2", FAILED),
    ["hermes-gateway-reviewer2", "reset-failed"],
    { profiles: true },
  ),
  fault(
    "service.failed",
    "the dashboard's unit, which the desktop app needs",
    all(unit("hermes-dashboard", FAILED), desktop("token")),
    ["hermes-dashboard", "reset-failed"],
  ),
  fault(
    "service.restart_loop",
    "every 15 seconds",
    gateway({ ...WAITING, NRestarts: 20 }, loop(15_000)),
    "hermes-gateway",
  ),
  fault("service.restart_loop", "caught while it is up", gateway({ NRestarts: 20 }, loop(15_000)), "hermes-gateway"),
  fault(
    "service.restart_loop",
    "backed off to five minutes",
    gateway({ ...WAITING, NRestarts: 20 }, loop(305_000)),
    "hermes-gateway",
    { version: "v0.16" },
  ),
  fault("service.restart_loop", "with an empty journal", gateway({ ...WAITING, NRestarts: 20 }), "hermes-gateway"),
  quiet(
    "a planned restart, after others long ago",
    gateway({ ...WAITING, NRestarts: 6 }, repeated(6, 3 * HOUR, 2000, EXITED)),
  ),
  quiet("a loop that ended an hour ago", gateway({ NRestarts: 20 }, repeated(20, 15_000, HOUR, EXITED))),
  fault("service.stuck_stopping", "since boot", stopping(1), ["hermes-gateway", "deactivating"]),
  fault(
    "service.stuck_stopping",
    "with its ports closed and its work piling up",
    all(stopping(1), async (patient) => {
      patient.append(".env", `API_SERVER_KEY=hush-api-key-0123456789\nAPI_SERVER_PORT=${await freePort()}\n`);
      patient.telegram.webhookInfo.pending_update_count = 4;
    }),
    "hermes-gateway",
  ),
  quiet("a unit that has just begun to stop", (patient) => stopping(String(process.hrtime.bigint() / 1000n))(patient)),
  note("gateway.not_running", "a stopped unit", gateway({ ActiveState: "inactive", SubState: "dead" })),
  quiet("no systemd", ({ home }) => Object.assign(home.env, { PATH: home.dir }), {
    skipped: "systemctl is not on PATH",
  }),

  fault(
    "telegram.drops_updates",
    "deleteWebhook",
    gateway({ ExecStartPre: shown(curl("deleteWebhook?drop_pending_updates=true")) }),
    "ExecStartPre",
  ),
  fault(
    "telegram.drops_updates",
    "getUpdates in a drop-in",
    all(
      gateway(),
      write(`${UNITS}/hermes-gateway.service.d/fix.conf`, `[Service]\nExecStartPre=-${curl("getUpdates?offset=-1")}\n`),
    ),
    "ExecStartPre",
  ),
  fault(
    "telegram.drops_updates",
    "in a script",
    all(
      gateway(),
      write(`${UNITS}/hermes-gateway.service`, "[Service]\nExecStartPre=/bin/sh %h/clear.sh\n"),
      write("../clear.sh", `${curl("deleteWebhook")} -d '{"drop_pending_updates": true}'\n`),
    ),
    "clear.sh",
  ),
  quiet(
    "an ExecStartPre that keeps updates",
    gateway({ ExecStartPre: shown(curl("deleteWebhook?drop_pending_updates=false")) }),
  ),

  note("gateway.resources", "an ordinary process", (patient) => void patient.gatewayUp(), /memory.*files open/),
  fault("gateway.resources", "nearly out of files", nearlyOutOfFiles, "of at most 100"),
  fault(
    "disk.low",
    "4 MB free",
    ({ home }) =>
      Object.assign(home.env, { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(SMALL_DISK)}` }),
    "free",
  ),

  fault(
    "dashboard.stalled",
    "on a wildcard host, while the desktop app waits",
    all(dashboard("--host 0.0.0.0"), desktop("token")),
    "/api/status",
  ),
  fault(
    "dashboard.not_listening",
    "a closed port",
    all(onLoopback, (patient) => patient.dashboard.close()),
    "hermes-dashboard",
  ),
  fault(
    "dashboard.insecure",
    "though basic_auth is set",
    all(dashboard("--host 0.0.0.0 --insecure", OPEN), basicAuthInEnv, desktop("token")),
    "--insecure",
    { version: "v0.16" },
  ),
  fault(
    "dashboard.insecure",
    "in the unit's file, with no field in the status",
    all(dashboard("", {}), unit("hermes-dashboard"), (patient) =>
      patient.home.write(
        `${UNITS}/hermes-dashboard.service`,
        `[Service]\nExecStart=/opt/hermes dashboard --insecure \\\n  --host=0.0.0.0 --port=${patient.dashboard.port}\n`,
      ),
    ),
    "--insecure",
    { version: "v0.11" },
  ),
  quiet(
    "--insecure where it is ignored, and an app that signs in",
    all(dashboard("--host 0.0.0.0 --insecure", GATED), basicAuth, desktop("oauth")),
  ),
  quiet("a dashboard on loopback without sign-in", all(onLoopback, desktop("token"))),
  fault(
    "port.in_use",
    "the dashboard could not bind",
    all(onLoopback, (patient) => {
      const { port } = patient.dashboard;
      const refusal = `ERROR:    [Errno 98] error while attempting to bind on address ('127.0.0.1', ${port}): address already in use`;
      patient.unit(
        "hermes-dashboard",
        { ActiveState: "inactive", ExecStart: shown(`/opt/hermes dashboard --port ${port}`) },
        [[MINUTE, refusal]],
      );
    }),
    `pid ${process.pid}`,
  ),

  fault(
    "desktop.auth_mode_invalid",
    "none, where sign-in is required",
    all(gated, basicAuth, desktop("none")),
    "authMode",
  ),
  fault("desktop.auth_mode_invalid", "another word, and no dashboard", desktop("basic"), "authMode"),
  fault("desktop.auth_mode_invalid", "under --offline", desktop("none"), "authMode", {
    args: ["--offline"],
    skipped: "--offline",
  }),
  fault("desktop.token_prompt", "a dashboard on loopback", all(onLoopback, basicAuth, desktop("oauth")), "basic_auth"),
  fault("desktop.token_prompt", "an app set to tokens", all(gated, basicAuth, desktop("token")), "authMode"),
  fault("desktop.unreachable", "nothing answers", desktop("token"), ["127.0.0.1", "ECONNREFUSED"]),
  fault(
    "desktop.unreachable",
    "another server answers",
    (patient) => desktop("token")(Object.assign(patient, { dashboard: patient.telegram })),
    "no dashboard",
  ),
  quiet("a dead address that the app does not use", desktop("token", "local")),
  fault(
    "desktop.connection_invalid",
    "cut short at the token",
    write(CONNECTION, '{"remote": {"token": {"value": hush-token'),
    "connection.json",
  ),
]);

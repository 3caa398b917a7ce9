import type { Entries } from "./entry.ts";

export const SYSTEM = {
  "gateway.not_running": {
    level: "info",
    title: "No gateway is running",
    cause: "Nothing is received or sent.",
    remedy: "Start one with `kerux gateway run` or `hermes gateway start`.",
  },
  "gateway.not_served": {
    level: "error",
    title: "A profile is not being served",
    cause: "Its settings cannot be read, or Hermes is serving it.",
    remedy: "Remove the cause shown. The gateway keeps trying.",
    yieldsTo: ["config.yaml_invalid", "config.invalid_value"],
  },
  "gateway.crashing": {
    level: "warning",
    title: "The gateway keeps dying",
    cause: "It was started again after an unclean end three times or more within an hour.",
    remedy: "Read `kerux logs --level error`, and look for the kernel's out-of-memory killer in `dmesg`.",
  },
  "gateway.resources": {
    level: "info",
    title: "The gateway's memory and open files",
    cause: "It is a warning above 2 GB of memory, or 80% of the limit on open files.",
    remedy: "If they keep growing, restart the gateway before they run out.",
  },
  "service.failed": {
    level: "error",
    title: "A service has failed",
    cause: "systemd has given up on it, and will not start it again by itself.",
    remedy: "Run `systemctl --user reset-failed UNIT`, then `systemctl --user restart UNIT`.",
    repair: "With `--restart`, does both.",
  },
  "service.restart_loop": {
    level: "error",
    title: "A service keeps restarting",
    cause: "It exits again and again. A single exit with 75 is a planned restart, and no fault.",
    remedy: "Find why it exits with `kerux logs --hermes --since 10m`.",
    yieldsTo: ["service.failed"],
  },
  "service.stuck_stopping": {
    level: "error",
    title: "A service is stuck in deactivating",
    cause: "It has been stopping for over 20 s.",
    remedy: "Run `kerux doctor --fix --restart`.",
    repair: "With `--restart`, sends SIGTERM, then SIGKILL after 20 s, and starts the unit.",
  },
  "dashboard.stalled": {
    level: "error",
    title: "The dashboard does not answer",
    cause: "Its unit is active and its port accepts connections, but /api/status never replies.",
    remedy: "Run `kerux doctor --fix --restart`.",
    repair: "With `--restart`, ends the dashboard's process and starts the unit.",
  },
  "dashboard.not_listening": {
    level: "error",
    title: "The dashboard is not listening",
    cause: "Its unit is active, and its port refuses connections.",
    remedy: "Read `journalctl --user -u hermes-dashboard`, then restart it.",
    yieldsTo: ["port.in_use"],
  },
  "dashboard.insecure": {
    level: "error",
    title: "The dashboard is open to the network without sign-in",
    cause: "It runs with --insecure on an address beyond loopback.",
    remedy:
      "Remove --insecure from its unit, set dashboard.basic_auth, and run `systemctl --user daemon-reload && systemctl --user restart hermes-dashboard`.",
  },
  "desktop.auth_mode_invalid": {
    level: "warning",
    title: "The desktop app's authMode is not valid",
    cause: "Only `oauth` and `token` exist. Anything else silently means `token`.",
    remedy: "Close the app, and run `kerux doctor --fix`.",
    repair: "Sets `oauth` when that dashboard requires sign-in, else `token`.",
  },
  "desktop.token_prompt": {
    level: "warning",
    title: "The desktop app asks to paste a token instead of signing in",
    cause:
      "dashboard.basic_auth is set, but a dashboard on loopback or with --insecure uses tokens, and so does an app whose authMode is `token`.",
    remedy: "Bind the dashboard beyond loopback without --insecure, and set the app's authMode to `oauth`.",
    yieldsTo: ["dashboard.insecure", "desktop.auth_mode_invalid"],
  },
  "desktop.unreachable": {
    level: "warning",
    title: "No dashboard answers at the desktop app's address",
    cause: 'The app stays on "connecting". It needs the dashboard (port 9119), and never calls the API server.',
    remedy: "Start the dashboard, or correct the address in the app.",
    yieldsTo: [
      "dashboard.stalled",
      "dashboard.not_listening",
      "desktop.auth_mode_invalid",
      "service.failed",
      "service.restart_loop",
    ],
  },
  "desktop.connection_invalid": {
    level: "warning",
    title: "The desktop app's connection.json cannot be read",
    cause: "The app silently starts a local back end instead.",
    remedy: "Fix the JSON at the line shown.",
  },
  "logs.nul_bytes": {
    level: "warning",
    title: "A log holds NUL bytes",
    cause: "A crash or a truncation left them, and grep now takes the file for binary.",
    remedy: "Stop the gateway, and run `kerux doctor --fix`.",
    repair: "Strips them and keeps every line.",
  },
  "logs.level_masking": {
    level: "info",
    title: "The log level hides signs of life",
    cause: 'At WARNING and above, Hermes logs no "connected" or prompt_len lines, so a working channel looks dead.',
    remedy: "While diagnosing, run `kerux config set logging.level INFO`.",
  },
  "disk.low": {
    level: "warning",
    title: "The disk is nearly full",
    cause: "Under 256 MB is free where the home is.",
    remedy: "Free some space. `kerux doctor --performance` shows the sizes of the databases and logs.",
  },
} satisfies Entries;

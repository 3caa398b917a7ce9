import { type Command, Option } from "commander";
import { count, define, group, JSON_FLAG } from "./define.ts";

const SYSTEM_FLAG = ["--system", "the system unit, not the user's"] as const;
const ALL_FLAG = ["--all", "the gateways of all profiles"] as const;

export function addGateway(program: Command): void {
  const gateway = group(program, "gateway", "run the gateway, by hand or as a service");
  define(gateway, () => import("../commands/gateway.ts"))(
    "run",
    "serve webhooks and work off the ledger, until SIGTERM or Ctrl-C",
    (m) => m.run,
  )
    .option("--all", "serve every profile in this one process")
    .option("--dashboard", "also run the dashboard, and print its sign-in link")
    .option("--replace", "first stop a Kerux gateway that was started by hand")
    .option("-v, --verbose", "also print info lines of the log")
    .option("-q, --quiet", "print no log lines");

  const installing = define(gateway, () => import("../commands/service-install.ts"));
  installing("install", "write and enable a systemd unit, or a launchd agent on macOS", (m) => m.install)
    .option("--all", "one service for every profile")
    .option("--system", "a system unit, which needs root")
    .option("--run-as-user <name>", "the account of a system unit (default: the one that called sudo)")
    .option("--force", "replace a file that differs, and install beside a Hermes service")
    .option("--dry-run", "print the file, and change nothing");

  const control = define(gateway, () => import("../commands/service.ts"));
  const showing = define(gateway, () => import("../commands/service-status.ts"));
  const scoped = (command: Command): Command => command.option(...ALL_FLAG).option(...SYSTEM_FLAG);
  scoped(installing("uninstall", "stop and remove the service", (m) => m.uninstall));
  scoped(control("start", "start the service, also after it has failed", (m) => m.start));
  scoped(control("stop", "stop the gateway, however it was started", (m) => m.stop));
  scoped(control("restart", "let running turns reply, then restart the gateway", (m) => m.restart));
  scoped(showing("status", "show the gateway and its service; exit 1 if it is not running", (m) => m.status))
    .option("--deep", "add the service's last output")
    .option("-l, --full", "do not shorten lines of output")
    .option(...JSON_FLAG);
  showing("list", "the same as status --all", (m) => m.list).option(...JSON_FLAG);

  define(program, () => import("../commands/dashboard.ts"))(
    "dashboard",
    "serve the dashboard, and print its sign-in link",
    (m) => m.dashboard,
  )
    .option("--host <address>", "the address to listen on (default: dashboard.host, else 127.0.0.1)")
    .option("--port <number>", "the port; 0 for any (default: dashboard.port, else 9119)", count)
    .option("--no-open", "open no browser")
    .addOption(errand("--link", "print a new sign-in link for the dashboard that is running"))
    .addOption(errand("--status", "say whether it is running; exit 1 if it is not"))
    .addOption(errand("--stop", "stop it"))
    .addOption(errand("--hash-password", "print a password_hash for a password that is typed or piped in"))
    .addOption(new Option("--insecure").hideHelp());
}

/** A flag that does something else than serve, and so goes with no other. */
function errand(flag: string, description: string): Option {
  const option = new Option(flag, description);
  const all = ["link", "status", "stop", "hashPassword", "host", "port"];
  return option.conflicts(all.filter((name) => name !== option.attributeName()));
}

import type { Command } from "commander";
import { define, JSON_FLAG, REVEAL_FLAG } from "./define.ts";

export function addConfig(parent: Command): void {
  const config = define(parent, () => import("../commands/config.ts"));
  config("get <key>", "print a setting's effective value", (m) => m.get)
    .option(...REVEAL_FLAG)
    .option(...JSON_FLAG);
  config("set <key> <value>", "change one setting; a key in capitals goes to .env", (m) => m.set);
  config("unset <key>", "remove one setting", (m) => m.unset);
  config("show", "list the settings and where each comes from", (m) => m.show).option(...JSON_FLAG);
  config("check", "report what is broken, missing or not supported; exit 1 on an error", (m) => m.check)
    .option("--strict", "exit 1 on a warning too")
    .option(...JSON_FLAG);
  config("path", "print the path of config.yaml", (m) => m.path).option(...JSON_FLAG);
  define(parent, () => import("../commands/config-schema.ts"))(
    "schema",
    "print the JSON Schema of config.yaml, for editors",
    (m) => m.schema,
  ).option("--markdown", "print the reference of every setting instead");
}

import type { Entries } from "./entry.ts";

export const SETTINGS = {
  "config.yaml_invalid": {
    level: "error",
    title: "config.yaml cannot be read",
    cause:
      "Hermes then runs on its defaults, without your providers and platforms. Kerux keeps its last good settings, or does not start.",
    remedy: "Fix the line shown, then run `kerux config check`.",
    repair: "Drops a `{}` or `[]` that stands above indented entries. Anything less certain is left to you.",
  },
  "config.invalid_value": {
    level: "warning",
    title: "A setting has a value that cannot be used",
    cause: "The value is of the wrong kind or out of range. Kerux does not start with it.",
    remedy: "Correct it with `kerux config set KEY VALUE`.",
    yieldsTo: ["config.unset_variable", "config.list_as_string"],
  },
  "config.list_as_string": {
    level: "warning",
    title: "A list is stored as a string",
    cause:
      "`hermes config set` writes every list as one quoted string, which Hermes then ignores or reads letter by letter.",
    remedy: "Write it as a YAML list, or run `kerux doctor --fix`.",
    repair: "Rewrites that value as a real list.",
    hermesOnly: true,
  },
  "config.unset_variable": {
    level: "warning",
    title: "A setting uses a variable that is not set",
    cause: "The text `${NAME}` stays in the value as it is written.",
    remedy: "Add the variable to .env with `kerux config set NAME VALUE`.",
  },
  "config.duplicate_key": {
    level: "warning",
    title: "A key appears twice",
    cause: "Only the last one counts. All that stands under the first is dropped.",
    remedy: "Merge the two into one.",
  },
  "config.misplaced_key": {
    level: "warning",
    title: "A key is in the wrong place",
    cause: "It has no effect where it stands.",
    remedy: "Move it to the place shown.",
  },
  "config.misspelt_key": {
    level: "warning",
    title: "A key seems to be misspelt",
    cause: "It has no effect, and a known key is spelt almost the same.",
    remedy: "Correct its spelling.",
  },
  "config.literal_secret": {
    level: "warning",
    title: "Hermes takes a variable's name for the secret",
    cause: "Hermes does not expand `${NAME}` under `platforms`, so that guessable text is the secret.",
    remedy: "Write the secret itself into config.yaml while Hermes serves this home.",
    hermesOnly: true,
  },
  "config.unsupported": {
    level: "info",
    title: "Kerux does not support some of these settings",
    cause: "They matter only if Kerux serves this home.",
    remedy: "`kerux config check` lists them.",
  },
  "env.invalid_line": {
    level: "warning",
    title: "A line of .env cannot be used",
    cause: "It is not NAME=value, or its value is garbled.",
    remedy: "Correct the line shown.",
    yieldsTo: ["provider.key_missing"],
  },
  "env.differs": {
    level: "info",
    title: "The gateway was started with a key that differs from .env",
    cause: ".env wins, so the value in the process's environment misleads whoever looks there.",
    remedy: "Remove the variable from the unit or shell that starts the gateway.",
  },
  "env.permissions": {
    level: "info",
    title: "Others can read a file that holds secrets",
    cause: "Its mode allows the group or everyone to read it.",
    remedy: "Run `chmod 600` on it.",
  },
} satisfies Entries;

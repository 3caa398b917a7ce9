import { ENV_SETTINGS } from "../../home/env-settings.ts";
import { TOPICS } from "./meanings.ts";
import { configShape, type Shape, settingsOf } from "./shape.ts";
import type { Topic } from "./topic.ts";

const INTRODUCTION = `# Settings reference

<!-- Written by \`npm run docs\` from the schema and src/cli/reference/. Edit those, not this file. -->

Every key of \`config.yaml\` that Kerux honours. [Settings](settings.md) says how the files are read. \`NAME\` stands for a
name that you choose. A variable beats its key, unless it is marked ¹, which counts only while the key is not set, or ²,
which counts only with \`WEBHOOK_ENABLED=true\`.`;

const MARKS = { wins: "", fills: "¹", gated: "²" };

const code = (text: unknown): string => `\`${text}\``;
const row = (cells: string[]): string => `| ${cells.join(" | ")} |`;

/** @throws if a setting has no meaning, or a meaning no setting. */
export function settingsMarkdown(topics: readonly Topic[] = TOPICS): string {
  const shapes = new Map(settingsOf(configShape()));
  const described = topics.flatMap(({ under, keys }) => Object.keys(keys).map((key) => under + key));
  const faults = [
    ...[...shapes.keys()].filter((key) => !described.includes(key)).map((key) => `${key} has no entry`),
    ...described.filter((key) => !shapes.has(key)).map((key) => `${key} is not a setting`),
  ];
  if (faults.length > 0) throw new Error(`Bring src/cli/reference/ up to date: ${faults.join("; ")}.`);

  const sections = topics.map(({ title, page, under, keys }) => {
    const rows = Object.entries(keys).map(([key, meaning]) => {
      const shape = shapes.get(under + key) as Shape;
      return row([code(key), typeName(shape), defaultOf(shape), variablesOf(under + key), meaning]);
    });
    const head = [under ? `Under ${code(under.slice(0, -1))}` : "Key", "Type", "Default", "Variable", "Meaning"];
    return [`## ${title}\n`, `See [${page}](${page}).\n`, row(head), row(head.map(() => "---")), ...rows].join("\n");
  });
  return [INTRODUCTION, ...sections].join("\n\n");
}

function typeName(shape: Shape): string {
  switch (shape.kind) {
    case "any":
      return "several forms";
    case "flag":
      return "boolean";
    case "choice":
      return shape.words.map(code).join(", ");
    case "either":
      return shape.of.map(typeName).join(" or ");
    case "number": {
      const { isWhole, min, above, max } = shape;
      const range = above !== undefined ? `> ${above}` : max === undefined ? `≥ ${min}` : `${min} to ${max}`;
      return `${isWhole ? "integer" : "number"} ${range}`;
    }
    default:
      return shape.kind;
  }
}

function defaultOf({ fallback = "" }: Shape): string {
  return (typeof fallback === "object" ? Object.values(fallback ?? {}) : [fallback])
    .filter((value) => value !== "")
    .map(code)
    .join(", ");
}

function variablesOf(key: string): string {
  return ENV_SETTINGS.filter((setting) => setting.key === key)
    .map(({ variable, rule }) => code(variable) + MARKS[rule])
    .join(", ");
}

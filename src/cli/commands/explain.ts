import { UserError } from "../../base/errors.ts";
import { areaOf, CATALOGUE, FINDING_IDS, type FindingId } from "../../base/findings.ts";
import { didYouMean } from "../../base/text.ts";
import { type Options, print, printJson, table } from "../output.ts";

function facts(id: FindingId): [string, string][] {
  const { level, cause, remedy, repair, hermesOnly, yieldsTo } = CATALOGUE[id];
  const all: [string, string | undefined][] = [
    ["Level", hermesOnly ? `${level}; info on a home that Hermes has never used` : level],
    ["Cause", cause],
    ["Remedy", remedy],
    ["Repair", repair],
    ["Folds under", yieldsTo?.map((other) => `\`${other}\``).join(", ")],
  ];
  return all.flatMap(([name, text]) => (text ? [[name, text]] : []));
}

/** docs/findings.md is this text. */
function toMarkdown(): string {
  const areas = [...new Set(FINDING_IDS.map(areaOf))].sort();
  const entry = (id: FindingId): string =>
    `### \`${id}\`\n\n${CATALOGUE[id].title}.\n\n${facts(id)
      .map(([name, text]) => `- **${name}:** ${text}`)
      .join("\n")}`;
  return [
    "# Findings",
    "The ids of the [doctor](doctor.md)'s findings and the gateway's incidents. `npm run docs` writes this page from the catalogue in `src/base/catalogue/`.",
    ...areas.flatMap((area) => [`## ${area}`, ...FINDING_IDS.filter((id) => areaOf(id) === area).map(entry)]),
  ].join("\n\n");
}

export function explain(options: Options & { markdown?: boolean }, typed: string | undefined): void {
  if (options.markdown) return print(toMarkdown());
  const ids = FINDING_IDS.filter((id) => typed === undefined || id === typed || areaOf(id) === typed);
  const exact = ids.find((id) => id === typed);
  if (ids.length === 0) {
    process.exitCode = 2;
    throw new UserError(
      `There is no finding "${typed}".${didYouMean(typed ?? "", FINDING_IDS)} \`kerux doctor explain\` lists them.`,
    );
  }
  if (options.json) printJson(exact ? { id: exact, ...CATALOGUE[exact] } : ids.map((id) => ({ id, ...CATALOGUE[id] })));
  else if (exact) print(`${exact}: ${CATALOGUE[exact].title}`, "", table(facts(exact)));
  else print(table(ids.map((id) => [id, CATALOGUE[id].level, CATALOGUE[id].title])));
}

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(licen[cs]e|copying|notice|third-?party)/i;

/** The licence and notices of each library that one of these source files belongs to. */
export function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file)?.[0] ?? []));
  const entries = [...new Set([...folders].map(entryOf))].sort();
  return `${["Kerux's bundle holds code of these libraries.", ...entries].join(`\n\n${"=".repeat(80)}\n`)}\n`;
}

function entryOf(folder) {
  const read = (file) => readFileSync(join(folder, file), "utf8").replaceAll("\r\n", "\n").trim();
  const { name, version, license, author } = JSON.parse(read("package.json"));
  const files = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
  const texts = files.filter((file) => LEGAL_FILE.test(file.name)).map((file) => read(file.name));
  if (texts.length === 0) {
    if (!license) throw new Error(`${name} is bundled and states no licence. Find out whether it may be shipped.`);
    const readme = files.find((file) => /^readme/i.test(file.name));
    const section = readme && /^#* *licen[cs]e\b.*\n([\s\S]+)/im.exec(read(readme.name))?.[1].trim();
    texts.push(section || `It ships no licence file. Its author: ${author?.name ?? author ?? "not stated"}.`);
  }
  return [`${name} ${version} (${license ?? "see below"})`, ...texts].join("\n\n");
}

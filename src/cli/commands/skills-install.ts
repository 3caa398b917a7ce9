import { formatBytes, plural } from "../../base/text.ts";
import { whileEditing } from "../../home/edit.ts";
import { loadSettings, type Settings } from "../../home/settings.ts";
import { suspectLines } from "../../memory/scan.ts";
import { inlineCommands } from "../../skills/expand.ts";
import { type Installation, type InstallChoices, install as place, planInstallations } from "../../skills/install.ts";
import { SkillLibrary } from "../../skills/library.ts";
import { fetchSkills } from "../../skills/source.ts";
import { requireHome } from "../context.ts";
import { type Options, print, remark, table } from "../output.ts";
import { requireYes } from "../terminal.ts";

export async function install(options: Options & InstallChoices & { yes?: boolean }, source: string): Promise<void> {
  const home = requireHome(options);
  const settings = loadSettings(home);
  const library = new SkillLibrary(() => settings);
  const plans = planInstallations(home, library.list(), await fetchSkills(source), options);
  print(plans.map((plan) => preview(plan, settings)).join("\n\n"), "");
  const question = `Install ${plans.length > 1 ? plural(plans.length, "skill") : "it"}?`;
  if (!options.yes) await requireYes(question, "Nothing was installed. --yes installs without asking.");

  for (const plan of plans) {
    const archived = await whileEditing(home.dir, () => place(home, plan));
    print(`Installed "${plan.header.name}" in ${plan.folder}`, ...archived.map((path) => `The old one is in ${path}`));
  }
  for (const { name, path, reason } of library.list({ fresh: true })) {
    if (reason && plans.some(({ folder }) => path === `${folder}/SKILL.md`))
      remark(`"${name}" is not in use: ${reason}.`);
  }
}

/** The text first, so that the warnings are on the screen when the question comes. */
function preview({ header, text, files, folder, replaces }: Installation, { config, env }: Settings): string {
  const runs = config.skills.inline_shell ? "Opening it runs" : "With skills.inline_shell, opening it would run";
  const facts = [
    ["Skill", header.name],
    ["Into", folder],
    ...replaces.map((old) => ["Replaces", old]),
    ...files.map(({ path, bytes, executable }) => [
      "File",
      `${path} (${formatBytes(bytes.length)}${executable ? ", executable" : ""})`,
    ]),
    ...header.requiredVariables.map((name) => ["Asks for", `${name} (${env[name] ? "set" : "not set"})`]),
    ...[
      ...header.warnings,
      ...inlineCommands(text).map((command) => `${runs}: ${command}`),
      ...files.flatMap(({ path, bytes }) =>
        bytes.includes(0)
          ? []
          : suspectLines(bytes.toString()).map(({ line, what }) => `${path}:${line} holds ${what}`),
      ),
    ].map((warning) => ["Warning", warning]),
  ];
  return `${text.trimEnd().replace(/^/gm, "│ ")}\n\n${table(facts)}`;
}

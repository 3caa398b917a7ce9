import { oneLine, plural } from "../../base/text.ts";
import { loadSettings } from "../../home/settings.ts";
import { SkillLibrary } from "../../skills/library.ts";
import { readSkill, skillJson } from "../../skills/view.ts";
import { checkPlatform } from "../../tools/choose.ts";
import { requireHome } from "../context.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";

function openLibrary(options: Options & { platform?: string }): SkillLibrary {
  const settings = loadSettings(requireHome(options));
  return new SkillLibrary(() => settings, options.platform && checkPlatform(options.platform));
}

export function list(options: Options & { all?: boolean; platform?: string }): void {
  const all = openLibrary(options).list();
  const skills = options.all ? all : all.filter(({ state }) => state === "enabled");
  if (options.json) return printJson(skills.map(skillJson));
  const rows = skills.map(({ name, category, state, reason, description }) => [
    name,
    category || "-",
    state,
    reason ?? oneLine(description, 70),
  ]);
  print(
    rows.length > 0
      ? table([["NAME", "CATEGORY", "STATE", "DESCRIPTION"], ...rows])
      : "No skills. A skill is a folder under skills/ that holds a SKILL.md.",
  );
  if (skills.length < all.length)
    remark(`${all.length - skills.length} more cannot be used. --all lists them with the reason.`);
  for (const { name, warnings } of skills) for (const warning of warnings) remark(`warning: ${name}: ${warning}`);
}

export function show(options: Options, name: string): void {
  const skill = readSkill(openLibrary(options), name);
  if (options.json) return printJson(skill);
  const { content, files } = skill;
  const facts = [
    ["Name", skill.name],
    ["State", skill.reason ? `${skill.state}: ${skill.reason}` : skill.state],
    ...(skill.state === "disabled" ? [["", "It is shown for review only, and the agent does not follow it."]] : []),
    ["Path", skill.path],
    ["Size", plural(skill.characters, "character")],
    ...(files.length > 0 ? [["Files", files.join(", ")]] : []),
    ...skill.warnings.map((warning) => ["Warning", warning]),
  ];
  print(table(facts), "", content.trimEnd());
}

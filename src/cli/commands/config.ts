import { stringify } from "yaml";
import { UserError } from "../../base/errors.ts";
import { isMapping, valueAt } from "../../base/records.ts";
import { didYouMean, oneLine, plural } from "../../base/text.ts";
import { reviewHome } from "../../gateway/review.ts";
import { setKey, splitKey, unsetKey } from "../../home/config-edit.ts";
import type { Notice } from "../../home/layers.ts";
import { selectHome } from "../../home/paths.ts";
import { keysUnder } from "../../home/schema.ts";
import { loadSettings } from "../../home/settings.ts";
import { effective, listSettings, maskSetting } from "../../home/shown-settings.ts";
import { canonicalKey, ENV_NAME } from "../../home/spellings.ts";
import { requireHome } from "../context.ts";
import { formatNotices, type Options, print, printJson, remark, table } from "../output.ts";

export function get(options: Options & { reveal?: boolean }, key: string): void {
  const settings = loadSettings(requireHome(options));
  const values = effective(settings);
  const path = splitKey(canonicalKey(key), values);
  const found = ENV_NAME.test(key) ? settings.env[key] : valueAt(values, path);
  if (found === undefined)
    throw new UserError(`${key} is not set.${didYouMean(path.at(-1) ?? "", keysUnder(path.slice(0, -1)))}`);
  const value = options.reveal ? found : maskSetting(found, path, settings);
  if (options.json) printJson(value);
  else print(isMapping(value) ? stringify(value).trimEnd() : typeof value === "string" ? value : JSON.stringify(value));
}

export async function set(options: Options, key: string, value: string): Promise<void> {
  const home = selectHome(options);
  const before = reviewHome(home).map(({ message }) => message);
  print(`Set ${key} in ${await setKey(home, key, value)}.`);
  for (const { level, message } of reviewHome(home)) {
    // The list of unsupported keys is news only if this key is on it.
    if (!before.includes(message) && (level !== "info" || message.includes(key.split(".")[0] ?? key)))
      remark(`${level}: ${message}`);
  }
}

export async function unset(options: Options, key: string): Promise<void> {
  const files = await unsetKey(requireHome(options), key);
  print(files.length > 0 ? `Removed ${key} from ${files.join(" and ")}.` : `${key} was not set, so nothing changed.`);
}

export function show(options: Options): void {
  const settings = loadSettings(requireHome(options));
  const entries = listSettings(settings);
  if (options.json) return printJson(entries);
  const short = (source: string): string => source.replace(`${settings.home.dir}/`, "");
  const rows = entries.map(({ key, value, source }) => [
    key,
    oneLine(typeof value === "string" ? value : JSON.stringify(value), 50),
    short(source),
  ]);
  print(`Settings of ${settings.home.dir}`, "", table([["KEY", "VALUE", "FROM"], ...rows]));
}

export function check(options: Options & { strict?: boolean }): void {
  const home = requireHome(options);
  const notices = reviewHome(home);
  const count = (level: Notice["level"]): number => notices.filter((notice) => notice.level === level).length;
  const ok = count("error") === 0 && !(options.strict && count("warning") > 0);
  if (options.json) printJson({ ok, file: home.config, notices });
  else
    print(
      notices.length > 0 && `${formatNotices(notices)}\n`,
      `${home.config}: ${plural(count("error"), "error")}, ${plural(count("warning"), "warning")}.`,
    );
  process.exitCode = ok ? 0 : 1;
}

export function path(options: Options): void {
  const { config, env, dir } = selectHome(options);
  if (options.json) printJson({ home: dir, config, env });
  else print(config);
}

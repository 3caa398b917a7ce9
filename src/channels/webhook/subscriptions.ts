import { UserError } from "../../base/errors.ts";
import { formatJson, type JsonObject, parseJson } from "../../base/json.ts";
import type { Mapping } from "../../base/records.ts";
import { editFile } from "../../home/edit.ts";
import { parseJsonFile } from "../../home/layers.ts";
import type { Home } from "../../home/paths.ts";

export function subscriptionName(typed: string): string {
  const name = typed.trim().toLowerCase().replaceAll(" ", "-");
  if (/^[a-z0-9][a-z0-9_-]*$/.test(name)) return name;
  throw new UserError(`"${typed}" cannot name a route. Use letters, digits, - and _, starting with a letter or digit.`);
}

/** Adds, replaces or (with no route) removes an entry. Returns whether the name was there before. */
export async function changeSubscription(home: Home, name: string, route?: Mapping): Promise<boolean> {
  let existed = false;
  await editFile(home.subscriptions, (text) => {
    // Throws on a broken file, which must not be taken for an empty one and overwritten.
    existed = Object.hasOwn(parseJsonFile(home.subscriptions, text), name);
    if (!existed && !route) return text;
    const entries = parseJson(text.trim() || "{}") as JsonObject;
    if (route) entries.set(name, parseJson(JSON.stringify(route)));
    else entries.delete(name);
    return `${formatJson(entries)}\n`;
  });
  return existed;
}

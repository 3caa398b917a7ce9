import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import type { Env } from "../base/fetch.ts";
import { readText } from "../base/files.ts";
import type { Mark } from "../base/ledger-mark.ts";
import { valueAt } from "../base/records.ts";
import { replaceFile } from "./edit.ts";
import { configLayer, envLayer, settingsFiles } from "./layers.ts";
import { DEFAULT_PROFILE, type Home, type HomeChoice, homeOf, locateRoot } from "./paths.ts";
import { expandVariables, unsetVariableIn } from "./variables.ts";

export const URL_VARIABLE = "KERUX_DATABASE_URL";
export const URL_FORM = "expected an address such as postgres://user:password@host:5432/kerux";

/** Undefined for what is no address. */
function tidyUrl(text: string): string | undefined {
  // Docker's env files keep quotes.
  const bare = text.trim().replace(/^(["'])(.*)\1$/, "$2");
  // The address of a socket may have a user and no host, which a URL may not.
  const url = URL.canParse(bare) ? bare : bare.replace("@/", "@localhost/");
  if (!/^postgres(ql)?:\/\//.test(url) || !URL.canParse(url)) return undefined;
  // The rest of a password such as 12/34, whose start has passed for a port. Messages would show it.
  const { pathname, hash } = new URL(url);
  return (pathname + hash).includes("@") ? undefined : url;
}

export function isDatabaseUrl(text: string): boolean {
  return tidyUrl(text) !== undefined;
}

/** Holds the address and the id of the ledger that a home has moved to, so that no process uses another by mistake. */
export const clusterMarkOf = (root: string): string => join(root, "kerux.cluster");

export function readMark(root: string): Mark | undefined {
  const file = clusterMarkOf(root);
  const [address, id] = (readText(file) ?? "").trim().split(/\s*\n/);
  return address ? { file, address, id } : undefined;
}

export function markClustered(root: string, address: string, id: string): void {
  const text = `${address}\n${id}\n`;
  if (readText(clusterMarkOf(root)) !== text) replaceFile(clusterMarkOf(root), text);
}

/**
 * Where the ledger of the home's root is. It reads this one setting alone, so that commands work despite a fault in others.
 * @throws UserError when that is in doubt. A broken file never means SQLite.
 */
export function ledgerOf(
  home: Home,
  outer: Env = process.env,
): { path: string; url: string | undefined; mark: Mark | undefined } {
  const url = databaseUrlOf(home.root, outer);
  const mark = readMark(home.root);
  if (mark && !url) {
    throw new UserError(
      `This home's ledger is in ${mark.address}, and neither database.url nor ${URL_VARIABLE} is set. Set one. To use kerux.db again, delete ${mark.file}: it lacks what has happened since, and what was unfinished in it runs again.`,
    );
  }
  return { path: home.database, url, mark };
}

/** The process's own variable wins, since nodes may reach the server by different addresses. */
export function databaseUrlOf(root: string, outer: Env = process.env): string | undefined {
  const [source, url] = outer[URL_VARIABLE] ? [URL_VARIABLE, outer[URL_VARIABLE]] : fromFiles(root, outer);
  return url ? checkDatabaseUrl(source, url) : undefined;
}

/** @throws UserError that names the source, and never the address. */
export function checkDatabaseUrl(source: string, url: string): string {
  const unset = unsetVariableIn(url);
  if (unset) throw new UserError(`${source}: \${${unset}} is not set; add it to .env.`);
  const tidy = tidyUrl(url);
  if (tidy) return tidy;
  throw new UserError(`${source}: ${URL_FORM}. Write a / ? or # in the password as %2F, %3F or %23.`);
}

export function chosenDatabase(choice: HomeChoice): string | undefined {
  return databaseUrlOf(locateRoot(choice).root);
}

function fromFiles(root: string, outer: Env): [source: string, url: string | undefined] {
  const { configs, envs } = settingsFiles(homeOf(root, DEFAULT_PROFILE), outer);
  const env: Env = Object.assign({}, outer, ...envs.map((file) => envLayer(file, outer).values));
  if (env[URL_VARIABLE]) return [URL_VARIABLE, env[URL_VARIABLE]];
  for (const file of configs.toReversed()) {
    const text = readText(file, { lenient: true }) ?? "";
    if (!/^[^#\n]*\b(database["']?\s*:|KERUX_DATABASE_URL)/m.test(text)) continue;
    const data = expandVariables(configLayer(file, text).data, env);
    const url = data[URL_VARIABLE] ?? valueAt(data, ["database", "url"]);
    if (url) return [`database.url in ${file}`, String(url)];
  }
  return ["", undefined];
}

import { existsSync } from "node:fs";
import { join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { UserError } from "../../base/errors.ts";
import { describeDatabase } from "../../base/network.ts";
import { formatBytes, plural } from "../../base/text.ts";
import {
  checkDatabaseUrl,
  clusterMarkOf,
  databaseUrlOf,
  ledgerOf,
  markClustered,
  readMark,
  URL_VARIABLE,
} from "../../home/ledger-place.ts";
import type { Home } from "../../home/paths.ts";
import { ledgerBytes } from "../../store/dialect.ts";
import { readLedger } from "../../store/open.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";
import { rootHome } from "./root-home.ts";

export async function where(options: Options): Promise<void> {
  const place = ledgerOf(rootHome(options));
  const bytes = await readLedger(place, ledgerBytes);
  const [engine, address] = place.url ? ["PostgreSQL", describeDatabase(place.url)] : ["SQLite", place.path];
  if (options.json) return printJson({ engine: engine.toLowerCase(), address, exists: bytes !== undefined, bytes });
  print(
    `The ledger is in ${engine}: ${address}`,
    bytes === undefined ? "It is not there yet. A gateway creates it." : `It takes ${formatBytes(bytes)}.`,
    place.url && existsSync(place.path) && `${place.path} is not in use.`,
    !place.url && "To run on several machines, move it to PostgreSQL: kerux store migrate --help",
  );
}

export async function migrate(options: Options & { to?: string }): Promise<void> {
  const home = rootHome(options);
  const url = await targetOf(home, options.to);
  const address = describeDatabase(url);
  const mark = readMark(home.root)?.address;
  if (mark && mark !== address) {
    throw new UserError(
      `This home's ledger is in ${mark}, and pg_dump moves it from there. To copy kerux.db all the same, without what has happened since, delete ${clusterMarkOf(home.root)}.`,
    );
  }
  if (!existsSync(home.database))
    throw new UserError(
      `There is no ${home.database} to move. Set ${URL_VARIABLE}, and a gateway starts afresh there.`,
    );

  const { moveHome } = await import("./store-move.ts");
  const { rows, files, left_out, wasDone } = await moveHome(home, url, (id) => markClustered(home.root, address, id));
  const configured = databaseUrlOf(home.root);
  const setting = `${URL_VARIABLE}=${withoutPassword(url)}`;
  if (options.json) return printJson({ from: home.database, to: address, rows, files, left_out, set: setting });
  print(
    wasDone ? `${home.database} had already been copied to ${address}.` : `Copied ${home.database} to ${address}.`,
    "",
    table(
      [["TABLE", "ROWS"], ...Object.entries(rows).map(([name, count]) => [name, count.toLocaleString("en-US")])],
      "  ",
    ),
    "",
    `The counts were the same in both. ${plural(files, "file")} of unfinished work went along.`,
    "kerux.db is as it was, and is no longer used.",
    "",
    configured && configured !== url
      ? `Next, change ${URL_VARIABLE} or database.url, which now names ${describeDatabase(configured)}, to:`
      : `Next, put this in ${join(home.root, ".env")}, or in the environment of each node and command:`,
    `  ${setting}`,
    "Then start `kerux gateway run` on each node. Unfinished work goes on there.",
  );
  if (left_out.length > 0) remark(`Not copied, because they are not Kerux's tables: ${left_out.join(", ")}`);
}

async function targetOf({ root }: Home, to: string | undefined): Promise<string> {
  if (to !== undefined && to !== "-") return checkDatabaseUrl("--to", to);
  const configured = to === undefined && databaseUrlOf(root);
  if (configured) return configured;
  const piped = process.stdin.isTTY ? "" : (await readAll(process.stdin)).trim();
  if (piped) return checkDatabaseUrl("Standard input", piped);
  throw new UserError(
    `Name the database with --to URL. To keep its password out of the shell's history, set ${URL_VARIABLE}, or run: kerux store migrate --to - < FILE`,
  );
}

function withoutPassword(url: string): string {
  const shown = new URL(url);
  shown.password &&= "PASSWORD";
  for (const name of ["password", "sslpassword"])
    if (shown.searchParams.has(name)) shown.searchParams.set(name, "PASSWORD");
  return shown.href;
}

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import { UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { isHttpUrl } from "../../base/network.ts";
import { asMapping, type Mapping, valueAt } from "../../base/records.ts";
import { parseJsonFile } from "../../home/layers.ts";
import type { Install } from "../evidence/install.ts";
import type { Probe } from "../evidence/probe.ts";
import { textRepair } from "../repairs/text.ts";
import type { InstallCheck, Observation } from "../types.ts";

function connectionFile(): string | undefined {
  const folders = [
    join(homedir(), ".config"),
    process.env.XDG_CONFIG_HOME,
    join(homedir(), "Library/Application Support"),
    process.env.APPDATA,
  ];
  return folders.flatMap((folder) => (folder ? [join(folder, "Hermes", "connection.json")] : [])).find(existsSync);
}

export const desktop: InstallCheck = {
  name: "desktop app",
  ids: ["desktop.connection_invalid", "desktop.auth_mode_invalid", "desktop.token_prompt", "desktop.unreachable"],
  async run(install, skip) {
    const file = connectionFile();
    if (!file) return [];
    let data: Mapping;
    try {
      data = parseJsonFile(file, readText(file));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return [{ id: "desktop.connection_invalid", subject: file, evidence: [error.message] }];
    }
    const paths = [["remote"], ...Object.keys(asMapping(data.profiles)).map((name) => ["profiles", name])];
    if (install.scope.offline) {
      skip("its dashboard was not probed, because --offline was given");
      return paths.flatMap((path) => invalidMode(file, data, path));
    }
    return (await Promise.all(paths.map((path) => judgeConnection(install, file, data, path)))).flat();
  },
};

function invalidMode(file: string, data: Mapping, path: string[]): Observation[] {
  const authMode = valueAt(data, [...path, "authMode"]) ?? "token";
  const subject = path.join(".");
  const evidence = [`${file}: ${subject}.authMode is ${JSON.stringify(authMode)}`];
  return authMode === "oauth" || authMode === "token" ? [] : [{ id: "desktop.auth_mode_invalid", subject, evidence }];
}

async function judgeConnection(install: Install, file: string, data: Mapping, path: string[]): Promise<Observation[]> {
  const { url, authMode, mode = data.mode } = asMapping(valueAt(data, path));
  const subject = path.join(".");
  const [invalid] = invalidMode(file, data, path);
  if (!invalid && mode !== "remote") return [];
  const status: Probe = isHttpUrl(String(url))
    ? await install.dashboardStatus(String(url))
    : { kind: "failed", why: "it is no http or https address" };
  const isKerux = status.kind === "answered" && status.json?.product === "kerux";
  const isDashboard = status.kind === "answered" && status.status === 200 && !!status.json && !isKerux;
  const needsSignIn = isDashboard && !!status.json?.auth_required;

  const found: Observation[] = [];
  if (invalid) {
    const right = needsSignIn ? "oauth" : "token";
    const repair = textRepair(file, `Set ${subject}.authMode to ${right}`, (text) =>
      applyEdits(text, modify(text, [...path, "authMode"], right, {})),
    );
    found.push({ ...invalid, repair });
  }
  if (mode !== "remote" || (url === undefined && invalid)) return found;
  if (isKerux) {
    const evidence = [
      `${file}: ${subject}.url is ${url}, which is Kerux's dashboard. The app works only with Hermes's`,
    ];
    const remedy = "Open that address in a browser, or give the app the address of a Hermes dashboard.";
    found.push({ id: "desktop.unreachable", subject, evidence, remedy });
  } else if (!isDashboard) {
    const why = status.kind === "answered" ? `HTTP ${status.status}, so it is no dashboard` : status.why;
    found.push({
      id: "desktop.unreachable",
      subject,
      evidence: [`${file}: ${subject}.url is ${url}, and its /api/status gives: ${why}`],
    });
  } else if (hasBasicAuth(install) && !(needsSignIn && authMode === "oauth")) {
    const why = needsSignIn
      ? `${file}: ${subject}.authMode is not oauth`
      : `${url}/api/status says auth_required: false`;
    found.push({ id: "desktop.token_prompt", subject, evidence: [`dashboard.basic_auth is set, but ${why}`] });
  }
  return found;
}

function hasBasicAuth({ main, readable }: Install): boolean {
  const isSet = (name: string): boolean =>
    !!(
      main.settings().env[`HERMES_DASHBOARD_BASIC_AUTH_${name.toUpperCase()}`] ||
      main.setting(`dashboard.basic_auth.${name}`)
    );
  return readable.includes(main) && isSet("username") && (isSet("password") || isSet("password_hash"));
}

import { Hono } from "hono";
import * as z from "zod";
import { maskLinks } from "../../base/links.ts";
import { masked } from "../../base/secrets.ts";
import { reviewHome } from "../../gateway/review.ts";
import type { Settings } from "../../home/settings.ts";
import { listSettings } from "../../home/shown-settings.ts";
import { type DashboardEnv, readQuery } from "../context.ts";
import { aimed } from "./aim.ts";
import { hasWords, listQuery, pageOf } from "./lists.ts";
import type { SettingRow, SettingsView } from "./settings.types.ts";

const PAGE = 100;
const MOST_NOTICES = 200;

function rowsOf(settings: Settings): SettingRow[] {
  return listSettings(settings).map(({ key, value, source }) => ({
    key,
    value: typeof value === "string" ? maskLinks(value) : JSON.stringify(masked(value ?? null, maskLinks)),
    source: source.replace(`${settings.home.dir}/`, ""),
  }));
}

export const settings = new Hono<DashboardEnv>().get("/", (c) => {
  const { site, home } = c.var;
  const { text, offset, show } = readQuery(c, listQuery.extend({ show: z.enum(["set", "all"]).default("all") }));
  const setup = site.trySetup(home.profile);
  // Filtered once they are masked, so that no secret can be guessed at.
  const all = (setup ? rowsOf(setup.settings) : []).filter(({ key, value }) => hasWords(text, key, value));
  const set = all.filter(({ source }) => source !== "default");
  return c.json<SettingsView>({
    file: home.config,
    setCommand: aimed(site, home.profile, "`kerux config set KEY VALUE`"),
    notices: aimed(site, home.profile, masked(reviewHome(home).slice(0, MOST_NOTICES), maskLinks)),
    settings: setup && pageOf(show === "set" ? set : all, offset, PAGE),
    counts: { set: set.length, all: all.length },
  });
});

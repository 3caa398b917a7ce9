import { Hono } from "hono";
import * as z from "zod";
import { memoize } from "../../base/records.ts";
import type { Setup } from "../../gateway/setup.ts";
import { type Skill, SkillLibrary } from "../../skills/library.ts";
import { skillJson, withText } from "../../skills/view.ts";
import { type DashboardEnv, HttpError, readQuery } from "../context.ts";
import { aimed } from "./aim.ts";
import { hasWords, listQuery, pageOf } from "./lists.ts";
import type { SkillDetail, SkillGroup, SkillList } from "./skills.types.ts";

const MOST_LISTED = 100;

const libraryOf = memoize((setup: Setup) => new SkillLibrary(() => setup.settings));

const isBroken = ({ state }: Skill): boolean => state === "empty" || state === "unreadable";

const GROUPS: Record<SkillGroup, (skill: Skill) => boolean> = {
  all: () => true,
  enabled: ({ state }) => state === "enabled",
  off: (skill) => skill.state !== "enabled" && !isBroken(skill),
  faulty: (skill) => isBroken(skill) || skill.warnings.length > 0,
};

export const skills = new Hono<DashboardEnv>()
  .get("/", (c) => {
    const show = z.enum(["all", "enabled", "off", "faulty"]).default("all");
    const query = readQuery(c, listQuery.extend({ show }));
    const setup = c.var.site.setup(c.var.home.profile);
    const found = libraryOf(setup)
      .list({ fresh: true })
      .filter(({ name, category, description }) => hasWords(query.text, name, category, description))
      .toSorted((a, b) => Number(isBroken(b)) - Number(isBroken(a)) || a.name.localeCompare(b.name));
    const count = (group: SkillGroup): number => found.filter(GROUPS[group]).length;
    return c.json<SkillList>({
      skills: pageOf(found.filter(GROUPS[query.show]).map(skillJson), query.offset),
      counts: { all: count("all"), enabled: count("enabled"), off: count("off"), faulty: count("faulty") },
      missing: setup
        .skillProblems()
        .slice(0, MOST_LISTED)
        .map(({ evidence }) => aimed(c.var.site, c.var.home.profile, evidence)),
    });
  })
  .get("/:name", (c) => {
    const name = c.req.param("name");
    // It only chooses among the skills of one name, and is never opened itself.
    const { path } = readQuery(c, z.object({ path: z.string().optional() }));
    const library = libraryOf(c.var.site.setup(c.var.home.profile));
    const exact = library.list({ fresh: true }).find((each) => each.name === name && each.path === path);
    const skill = exact ?? library.find(name)[0];
    if (!skill) throw new HttpError(404, `Profile ${c.var.home.profile} has no skill "${name}".`);
    if (skill.state === "unreadable")
      return c.json<SkillDetail>({ ...skillJson(skill), characters: 0, files: [], content: "" });
    return c.json<SkillDetail>(withText(skill));
  });

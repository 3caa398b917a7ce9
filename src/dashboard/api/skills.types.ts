import type { Paged } from "./lists.types.ts";

export interface SkillRow {
  name: string;
  path: string;
  state: "enabled" | "disabled" | "hidden" | "shadowed" | "empty" | "unreadable";
  /** Why it is not enabled. */
  reason?: string | undefined;
  category: string;
  description: string;
  warnings: string[];
}

export type SkillGroup = "all" | "enabled" | "off" | "faulty";

export interface SkillList {
  skills: Paged<SkillRow>;
  counts: Record<SkillGroup, number>;
  /** The skills that routes ask for and do not get. */
  missing: string[];
}

export interface SkillDetail extends SkillRow {
  characters: number;
  files: string[];
  /** Empty when it cannot be read. */
  content: string;
}

import type { Settings } from "../home/settings.ts";
import type { SkillLibrary } from "../skills/library.ts";

/** What the tools of one turn work with. */
export interface ToolContext {
  settings: Settings;
  skills: SkillLibrary;
  sessionId: string;
}

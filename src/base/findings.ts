import { API } from "./catalogue/api.ts";
import { BROWSER } from "./catalogue/browser.ts";
import { CHANNELS } from "./catalogue/channels.ts";
import { CLUSTER } from "./catalogue/cluster.ts";
import { CRON } from "./catalogue/cron.ts";
import { DASHBOARD } from "./catalogue/dashboard.ts";
import type { CatalogueEntry } from "./catalogue/entry.ts";
import { KANBAN } from "./catalogue/kanban.ts";
import { MCP } from "./catalogue/mcp.ts";
import { MODELS } from "./catalogue/models.ts";
import { PHOTON } from "./catalogue/photon.ts";
import { SETTINGS } from "./catalogue/settings.ts";
import { STATE } from "./catalogue/state.ts";
import { STORAGE } from "./catalogue/storage.ts";
import { SYSTEM } from "./catalogue/system.ts";
import { TELEGRAM } from "./catalogue/telegram.ts";
import { WEB } from "./catalogue/web.ts";

export type { CatalogueEntry, Severity } from "./catalogue/entry.ts";

const ENTRIES = {
  ...SETTINGS,
  ...API,
  ...MODELS,
  ...TELEGRAM,
  ...PHOTON,
  ...CHANNELS,
  ...STATE,
  ...CRON,
  ...KANBAN,
  ...WEB,
  ...BROWSER,
  ...MCP,
  ...DASHBOARD,
  ...STORAGE,
  ...CLUSTER,
  ...SYSTEM,
};

export type FindingId = keyof typeof ENTRIES;

/** Every fault that Kerux knows. The gateway's incidents, the doctor's findings and the docs all come from here. */
export const CATALOGUE: Readonly<Record<FindingId, CatalogueEntry>> = ENTRIES;

export const FINDING_IDS = Object.keys(CATALOGUE) as readonly FindingId[];

export function areaOf(id: string): string {
  return id.split(".")[0] ?? id;
}

/** One occurrence of a catalogued fault. */
export interface Problem {
  finding: FindingId;
  /** What it is about: a route, a skill, a provider. */
  subject: string;
  evidence: string;
}

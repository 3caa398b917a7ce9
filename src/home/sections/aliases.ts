import { apiServerAliases } from "./api-server.ts";
import { browserAliases } from "./browser.ts";
import { cronAliases } from "./cron.ts";
import { dashboardAliases } from "./dashboard.ts";
import { databaseAliases } from "./database.ts";
import { healthAliases } from "./health.ts";
import { kanbanAliases } from "./kanban.ts";
import { mcpAliases } from "./mcp.ts";
import { photonAliases } from "./photon.ts";
import { sessionAliases } from "./sessions.ts";
import { sideModelAliases } from "./side-models.ts";
import { storageAliases } from "./storage.ts";
import { telegramAliases } from "./telegram.ts";
import { terminalAliases } from "./terminal.ts";
import type { Aliases } from "./types.ts";
import { webAliases } from "./web.ts";

export const ALIASES: readonly Aliases[] = [
  terminalAliases,
  cronAliases,
  kanbanAliases,
  healthAliases,
  storageAliases,
  webAliases,
  browserAliases,
  mcpAliases,
  dashboardAliases,
  databaseAliases,
  sessionAliases,
  sideModelAliases,
  telegramAliases,
  photonAliases,
  apiServerAliases,
];

import type { Check, InstallCheck } from "../types.ts";
import { apiServer } from "./api-server.ts";
import { browser } from "./browser.ts";
import { clusterNodes, ownDatabaseUrl } from "./cluster.ts";
import { configParses, listsAreLists } from "./config-file.ts";
import { keruxSupport, keysAreKnown, variablesAreSet } from "./config-keys.ts";
import { cronJobs, heartbeat } from "./cron.ts";
import { dashboard } from "./dashboard.ts";
import { ledgerIntegrity, searchIndexes, stateIntegrity } from "./databases.ts";
import { desktop } from "./desktop.ts";
import { envFile, secretsArePrivate } from "./env.ts";
import { kanban } from "./kanban.ts";
import { keruxLog, keruxPulse, keruxWork } from "./ledger.ts";
import { diskSpace, logLevel, logsAreText } from "./logs.ts";
import { mcpServers } from "./mcp.ts";
import { memoryFiles } from "./memory.ts";
import { pairingFiles } from "./pairing.ts";
import { photon } from "./photon.ts";
import { portsAreFree, portsAreOwn } from "./ports.ts";
import { databaseServer } from "./postgres.ts";
import { providerHistory } from "./provider-history.ts";
import { providerSetup, realCompletions, servedModels } from "./providers.ts";
import { routesAreSound, skillsAreReadable, stubsInHistory, stubsInLog } from "./routes.ts";
import { gatewayProcess, gatewayService, keruxService } from "./services.ts";
import { sessionClutter, sessionRoutes } from "./sessions.ts";
import { telegramApi, telegramConflict, tokensAreOwn } from "./telegram.ts";
import { webTools } from "./web-tools.ts";

export const PROFILE_CHECKS: readonly Check[] = [
  configParses,
  listsAreLists,
  keysAreKnown,
  variablesAreSet,
  keruxSupport,
  envFile,
  secretsArePrivate,
  webTools,
  browser,
  mcpServers,
  apiServer,
  providerSetup,
  servedModels,
  providerHistory,
  realCompletions,
  telegramApi,
  telegramConflict,
  pairingFiles,
  photon,
  routesAreSound,
  skillsAreReadable,
  stubsInHistory,
  stubsInLog,
  stateIntegrity,
  searchIndexes,
  sessionRoutes,
  sessionClutter,
  cronJobs,
  heartbeat,
  memoryFiles,
  logsAreText,
  logLevel,
  gatewayService,
  keruxService,
  gatewayProcess,
  portsAreFree,
  keruxWork,
  keruxPulse,
  keruxLog,
  clusterNodes,
  ownDatabaseUrl,
];

export const INSTALL_CHECKS: readonly InstallCheck[] = [
  tokensAreOwn,
  portsAreOwn,
  kanban,
  ledgerIntegrity,
  databaseServer,
  dashboard,
  desktop,
  diskSpace,
];

import type { Settings } from "../../home/settings.ts";
import { Connection, type ServerLog } from "./connection.ts";
import type { OpenEntry } from "./entries.ts";
import { buildToolbox, type Toolbox } from "./tools.ts";

export interface Probed extends Toolbox {
  /** The server's own name and version. */
  identity: string;
  ms: number;
}

const ignore = (): void => undefined;
/** What the server has said is in the cause of a failure. */
const NO_LOG: ServerLog = { debug: ignore, info: ignore, warn: ignore };

/**
 * Connects as the gateway does, lists the tools and hangs up. It calls none.
 * @throws UserError with the cause.
 */
export async function probeServer(entry: OpenEntry, settings: Settings): Promise<Probed> {
  const connection = new Connection(entry, settings, NO_LOG);
  const began = performance.now();
  try {
    await connection.open(new AbortController().signal);
    const ms = Math.round(performance.now() - began);
    const toolbox = buildToolbox(entry, connection, settings, (method, params, signal) =>
      connection.request(method, params, entry.config.timeout, signal),
    );
    return { ...toolbox, identity: connection.identity, ms };
  } finally {
    await connection.close();
  }
}

import { once } from "node:events";
import { connect } from "node:net";
import { messageOf, rootCause } from "../../base/errors.ts";
import { type Env, fetchFor } from "../../base/fetch.ts";
import { parseJsonObject } from "../../base/json.ts";
import type { Mapping } from "../../base/records.ts";
import { SECOND } from "../../base/time.ts";

export const PROBE_LIMIT = 3 * SECOND;
const SILENCE = "no answer within 3 s";

export type Probe = { kind: "answered"; status: number; json: Mapping | undefined } | { kind: "failed"; why: string };

export async function probe(url: string, env: Env = {}): Promise<Probe> {
  const signal = AbortSignal.timeout(PROBE_LIMIT);
  try {
    const response = await fetchFor(env)(url, { signal });
    return { kind: "answered", status: response.status, json: parseJsonObject(await response.text()) };
  } catch (error) {
    return { kind: "failed", why: signal.aborted ? SILENCE : messageOf(rootCause(error)) };
  }
}

/** Why no connection could be made, or undefined when one could. */
export async function connectionFault(host: string, port: number): Promise<string | undefined> {
  const signal = AbortSignal.timeout(PROBE_LIMIT);
  const socket = connect({ host, port, signal });
  try {
    await once(socket, "connect");
    return undefined;
  } catch (error) {
    return signal.aborted ? SILENCE : messageOf(error);
  } finally {
    socket.destroy();
  }
}

import { ApiError, api } from "./api.ts";
import { sharedState } from "./shared-state.ts";

const RECONNECT_MS = 2000;
/** A frozen server or a dead tunnel closes nothing, so a quiet connection is made anew, and must then answer. */
const QUIET_MS = 25_000;
const GREETING_MS = 10_000;

/** Counts the times that the ledger may have changed. */
export const changes = sharedState(0);
export const noteChange = (): void => changes.set(changes.get() + 1);

export const isConnectionLost = sharedState(false);

/** Listens to the server until the returned function is called. */
export function listen(): () => void {
  let source: EventSource | undefined;
  let timer: number | undefined;

  function disconnect(): void {
    source?.close();
    clearTimeout(timer);
  }

  function onError(): void {
    disconnect();
    timer = setTimeout(connect, RECONNECT_MS);
    // An EventSource does not tell why it failed. An ordinary request notices a session that has ended.
    api("/api/inbox/facets", { patience: RECONNECT_MS }).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
    });
    isConnectionLost.set(true);
  }

  function connect(): void {
    disconnect();
    // A browser allows a host six connections, so tabs in the background hold none.
    if (document.hidden) return;
    source = new EventSource("/api/events");
    timer = setTimeout(onError, GREETING_MS);
    source.addEventListener("error", onError);
    // The server sends one on connecting, which makes up for any that were missed.
    source.addEventListener("change", () => {
      clearTimeout(timer);
      timer = setTimeout(connect, QUIET_MS);
      isConnectionLost.set(false);
      noteChange();
    });
  }

  connect();
  document.addEventListener("visibilitychange", connect);
  return () => {
    document.removeEventListener("visibilitychange", connect);
    disconnect();
    isConnectionLost.set(false);
  };
}

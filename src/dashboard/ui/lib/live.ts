import { ApiError, api } from "./api.ts";
import { sharedState } from "./shared-state.ts";

const RECONNECT_MS = 2000;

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
    api("/api/inbox/facets").catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
    });
    isConnectionLost.set(true);
  }

  function connect(): void {
    disconnect();
    // A browser allows a host six connections, so tabs in the background hold none.
    if (document.hidden) return;
    source = new EventSource("/api/events");
    source.addEventListener("error", onError);
    // The server sends one on connecting, which makes up for any that were missed.
    source.addEventListener("change", () => {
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

import { useEffect, useRef, useState } from "preact/hooks";
import { type Query, withQuery } from "./router.ts";

export interface Stream {
  /** Why the server ended it. */
  error: string | undefined;
  retry(): void;
}

const RECONNECT_MS = 2000;

/** Hands over each update of a stream. It begins anew after a break, and when its tab comes to the front again. */
export function useStream<T extends { error?: string }>(
  path: string,
  query: Query,
  onUpdate: (update: T) => void,
): Stream {
  const url = withQuery(path, query);
  const [failure, setFailure] = useState<{ url: string; error: string }>();
  const [attempt, setAttempt] = useState(0);
  const latest = useRef(onUpdate);
  latest.current = onUpdate;

  useEffect(() => {
    let source: EventSource | undefined;
    let timer: number | undefined;
    const disconnect = (): void => {
      source?.close();
      clearTimeout(timer);
    };
    const connect = (): void => {
      disconnect();
      // A browser allows a host six connections, so tabs in the background hold none.
      if (document.hidden) return;
      source = new EventSource(url);
      source.onmessage = ({ data }) => {
        const update: T = JSON.parse(data);
        setFailure(update.error === undefined ? undefined : { url, error: update.error });
        if (update.error === undefined) latest.current(update);
        else disconnect();
      };
      source.onerror = () => {
        // Only a refusal closes it. That the server is away, the shell says.
        if (source?.readyState === EventSource.CLOSED)
          setFailure({ url, error: "The server refused this. Check the address, or see `kerux logs`." });
        disconnect();
        timer = setTimeout(connect, RECONNECT_MS);
      };
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      document.removeEventListener("visibilitychange", connect);
      disconnect();
    };
  }, [url, attempt]);

  return { error: failure?.url === url ? failure.error : undefined, retry: () => setAttempt(attempt + 1) };
}

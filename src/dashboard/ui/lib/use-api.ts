import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { api, messageOf } from "./api.ts";
import { changes } from "./live.ts";
import { type Query, withQuery } from "./router.ts";

const PATIENCE_MS = 60_000;

export interface Resource<T> {
  data: T | undefined;
  /** Why the last attempt failed. `data` may still hold what an earlier one got. */
  error: string | undefined;
  /** True until there is an answer for the present address, and during a `reload`. */
  loading: boolean;
  reload(): void;
}

export interface ResourceOptions {
  query?: Query;
  /** Read again whenever the ledger changes. */
  live?: boolean;
  /** Read again after this many milliseconds. */
  every?: number;
}

interface Answer<T> {
  path?: string;
  url?: string;
  data?: T | undefined;
  error?: string;
}

/**
 * Reads JSON from `path`. When only the query changes, the old data stays until the new is there, so that a list does
 * not flicker as one types.
 */
export function useApi<T>(path: string, { query = {}, live, every }: ResourceOptions = {}): Resource<T> {
  const url = withQuery(path, query);
  const [answer, setAnswer] = useState<Answer<T>>({});
  const refresh = useRef<() => void>(undefined);

  useLayoutEffect(() => {
    const stop = new AbortController();
    let isReading = false;
    let isWanted = false;
    // One request at a time: a busy ledger can neither pile them up nor starve the page by cancelling each.
    async function read(): Promise<void> {
      isWanted = true;
      if (isReading) return;
      isReading = true;
      while (isWanted && !stop.signal.aborted) {
        isWanted = false;
        try {
          const data = await api<T>(url, { signal: stop.signal, patience: PATIENCE_MS });
          if (!stop.signal.aborted) setAnswer({ path, url, data });
        } catch (error) {
          if (stop.signal.aborted) return;
          setAnswer((old) => ({ path, url, data: old.url === url ? old.data : undefined, error: messageOf(error) }));
        }
      }
      isReading = false;
    }
    refresh.current = () => void read();
    refresh.current();
    return () => stop.abort();
  }, [url]);

  useEffect(() => {
    const timer = every && setInterval(() => document.hidden || refresh.current?.(), every);
    return () => clearInterval(timer);
  }, [every]);

  useLayoutEffect(() => (live ? changes.watch(() => refresh.current?.()) : undefined), [live]);

  const [reloading, setReloading] = useState<Answer<T>>();
  return {
    data: answer.path === path ? answer.data : undefined,
    error: answer.url === url ? answer.error : undefined,
    loading: answer.url !== url || reloading === answer,
    reload() {
      setReloading(answer);
      refresh.current?.();
    },
  };
}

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
  path: string | null;
  url: string | null;
  data?: T | undefined;
  error?: string;
}

/**
 * Reads JSON from `path`, or nothing while that is null. When only the query changes, the old data stays until the new
 * is there, so that a list does not flicker as one types.
 */
export function useApi<T>(path: string | null, { query = {}, live, every }: ResourceOptions = {}): Resource<T> {
  const url = path && withQuery(path, query);
  const [answer, setAnswer] = useState<Answer<T>>({ path: null, url: null });
  const refresh = useRef<() => void>(undefined);

  useLayoutEffect(() => {
    if (url === null) return;
    const stop = new AbortController();
    let isReading = false;
    let isWanted = false;
    // One request at a time: a busy ledger can neither pile them up nor starve the page by cancelling each.
    async function read(from: string): Promise<void> {
      isWanted = true;
      if (isReading) return;
      isReading = true;
      while (isWanted && !stop.signal.aborted) {
        isWanted = false;
        try {
          const data = await api<T>(from, { signal: stop.signal, patience: PATIENCE_MS });
          if (!stop.signal.aborted) setAnswer({ path, url, data });
        } catch (error) {
          if (stop.signal.aborted) return;
          setAnswer((old) => ({ path, url, data: old.url === url ? old.data : undefined, error: messageOf(error) }));
        }
      }
      isReading = false;
    }
    refresh.current = () => void read(url);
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
    loading: url !== null && (answer.url !== url || reloading === answer),
    reload() {
      setReloading(answer);
      refresh.current?.();
    },
  };
}

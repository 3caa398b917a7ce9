import { useEffect, useState } from "preact/hooks";
import type { ChatState, ChatUpdate, Messages, Said } from "../../../api/sessions.types.ts";
import { api, type Resource, useAction, useProfile } from "../../kit/index.ts";
import { useStream } from "../../lib/use-stream.ts";

export interface Seen {
  state: ChatState;
  messages: Said[];
  draft: string;
  hasEarlier: boolean;
  /** Messages are missing after the one with this id. */
  gapAfter: number | undefined;
}

export interface Session extends Resource<Seen> {
  isPaging: boolean;
  showEarlier(): void;
  fillGap(): void;
}

export const sessionPath = (id: string): string => `/api/sessions/${encodeURIComponent(id)}`;

function merge(known: Said[], more: Said[]): Said[] {
  return [...new Map([...known, ...more].map((said) => [said.id, said])).values()].sort((a, b) => a.id - b.id);
}

function apply(seen: Seen | undefined, { messages = [], hasEarlier, state, draft }: ChatUpdate): Seen | undefined {
  const isFirst = hasEarlier !== undefined;
  // A stream that begins anew keeps the pages that were fetched, if it joins up with them.
  const joins = seen?.messages.some(({ id }) => id === messages[0]?.id);
  if (!seen || (isFirst && !joins))
    return state && { state, messages, draft: "", hasEarlier: !!hasEarlier, gapAfter: undefined };
  return {
    ...seen,
    state: state ?? seen.state,
    messages: messages.length > 0 ? merge(seen.messages, messages) : seen.messages,
    draft: isFirst ? "" : draft ? seen.draft.slice(0, draft.keep) + draft.add : seen.draft,
  };
}

/** A session's latest messages as they come, and earlier ones on request. `wanted` is a message that must be there. */
export function useSession(id: string, wanted?: number): Session {
  const profile = useProfile();
  const [seen, setSeen] = useState<Seen>();
  const stream = useStream<ChatUpdate>(`${sessionPath(id)}/events`, { profile }, (update) =>
    setSeen((old) => apply(old, update)),
  );

  const page = useAction(async (query: { before: number } | { from: number }) => {
    const { messages, hasMore } = await api<Messages>(`${sessionPath(id)}/messages`, { query: { profile, ...query } });
    const last = messages.at(-1)?.id;
    setSeen((old) => {
      if (!old) return old;
      const gapAfter = hasMore && !old.messages.some(({ id }) => id === last) ? last : undefined;
      return {
        ...old,
        ...("before" in query ? { hasEarlier: hasMore } : { gapAfter }),
        messages: merge(old.messages, messages),
      };
    });
  });

  const first = seen?.messages[0]?.id;
  const isMissing = wanted !== undefined && first !== undefined && wanted < first;
  useEffect(() => {
    if (isMissing) page.run({ from: wanted });
  }, [isMissing]);

  return {
    ...{ data: seen, error: stream.error, loading: false, reload: stream.retry, isPaging: page.busy },
    showEarlier: () => page.run({ before: first ?? 0 }),
    fillGap: () => page.run({ from: (seen?.gapAfter ?? 0) + 1 }),
  };
}

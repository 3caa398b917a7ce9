import { useState } from "preact/hooks";
import type { TurnRow } from "../../api/inbox.types.ts";

export interface Selection {
  turns: TurnRow[];
  has(turn: TurnRow): boolean;
  set(turns: TurnRow[], isPicked: boolean): void;
}

/** Turns are kept whole, so that one stays selected when newer ones push it off the page. */
export function useSelection(): Selection {
  const [picked, setPicked] = useState<ReadonlyMap<string, TurnRow>>(new Map());
  return {
    turns: [...picked.values()],
    has: ({ id }) => picked.has(id),
    set: (turns, isPicked) =>
      setPicked((old) => {
        const next = new Map(old);
        for (const turn of turns) {
          if (isPicked) next.set(turn.id, turn);
          else next.delete(turn.id);
        }
        return next;
      }),
  };
}

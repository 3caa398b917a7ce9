import { useRef } from "preact/hooks";
import { href, type PageProps } from "../kit/index.ts";
import { Outcomes } from "./actions.tsx";
import { InboxList } from "./list.tsx";
import { useSelection } from "./selection.ts";
import { TurnPage } from "./turn.tsx";

/** The list's filters and selection are still there after a look at one turn. */
export function InboxPage({ parts: [id], query }: PageProps) {
  const selection = useSelection();
  const listQuery = useRef({});
  if (id === undefined) listQuery.current = query;
  return (
    <>
      {id === undefined ? (
        <InboxList query={query} selection={selection} />
      ) : (
        <TurnPage key={id} id={id} back={href(["inbox"], listQuery.current)} />
      )}
      <Outcomes />
    </>
  );
}

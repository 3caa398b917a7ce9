import { createContext } from "preact";
import { useContext, useMemo } from "preact/hooks";
import type { Text } from "../../api/inbox.types.ts";
import { Button, Code, Markdown, plural } from "../kit/index.ts";
import { indentJson } from "../lib/indent-json.ts";

/** Reads the turn again with nothing left out. Undefined once that is done. */
export const ShowEverything = createContext<(() => void) | undefined>(undefined);

export function ShowEverythingButton() {
  const showEverything = useContext(ShowEverything);
  if (!showEverything) return null;
  return (
    <Button small onClick={showEverything}>
      Show everything
    </Button>
  );
}

/** A stored text, which says so if it is not whole. JSON is indented, and a reply is otherwise Markdown. */
export function Excerpt({ of: { text, cut }, label, isReply }: { of: Text; label: string; isReply?: boolean }) {
  const json = useMemo(() => indentJson(text), [text]);
  return (
    <>
      {isReply && json === undefined ? (
        <Markdown text={text} />
      ) : (
        <Code text={json ?? text} copies={text} label={label} />
      )}
      {cut > 0 && (
        <p class="row muted small">
          {plural(cut, "more character")} not shown. <ShowEverythingButton />
        </p>
      )}
    </>
  );
}

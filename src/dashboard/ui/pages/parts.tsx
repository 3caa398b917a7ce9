import type { Paged, Remark } from "../../api/lists.types.ts";
import { Notice, Pager, SearchBox, setQuery, type Tone } from "../kit/index.ts";

// What the pages that list things share.

export const LEVEL_TONES: Record<Remark["level"], Tone> = { error: "bad", warning: "warn", info: "plain" };

export function Remarks({ remarks }: { remarks: Remark[] }) {
  return (
    <>
      {remarks.map(({ level, message }) => (
        <Notice key={message} tone={LEVEL_TONES[level]}>
          {message}
        </Notice>
      ))}
    </>
  );
}

export function Warnings({ texts }: { texts: string[] }) {
  return <Remarks remarks={texts.map((message) => ({ level: "warning", message }))} />;
}

/** Kept in the address as `q`. */
export function Filter({ label, value = "" }: { label: string; value: string | undefined }) {
  return <SearchBox {...{ label, value }} onChange={(q) => setQuery({ q, offset: "" }, { replace: true })} />;
}

/** Kept in the address as `offset`. */
export function Pages({ page: { offset, size, total } }: { page: Omit<Paged<unknown>, "items"> }) {
  const turnTo = (offset: number) => () => {
    setQuery({ offset: Math.max(0, offset) || "" });
    scrollTo(0, 0);
  };
  return (
    <Pager
      previous="Previous"
      next="Next"
      onPrevious={offset > 0 ? turnTo(offset - size) : undefined}
      onNext={offset + size < total ? turnTo(offset + size) : undefined}
    >
      {offset + 1} to {Math.min(total, offset + size)} of {total.toLocaleString("en")}
    </Pager>
  );
}

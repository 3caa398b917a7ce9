import { useState } from "preact/hooks";
import { dateAndTime, plural, relative } from "../lib/format.ts";
import { sharedState } from "../lib/shared-state.ts";
import { Button } from "./controls.tsx";

/** So many characters fit on a phone's line. */
const SHORT_COMMAND = 24;

/** One of Kerux's own messages, in which commands stand between backticks. */
export function Prose({ text }: { text: string }) {
  return (
    <>
      {text.split(/`([^`\n]+)`/).map((piece, at) =>
        at % 2 ? (
          <code key={at} class={piece.length <= SHORT_COMMAND ? "unbroken" : undefined}>
            {piece}
          </code>
        ) : (
          piece
        ),
      )}
    </>
  );
}

const tick = sharedState(0);
setInterval(() => tick.set(Date.now()), 5000);

/** "3 min ago" or "in 2 h", kept current. `at` is milliseconds or an ISO date. */
export function Time({ at, never = "never" }: { at: number | string | null | undefined; never?: string }) {
  tick.use();
  const [isPointedAt, setPointedAt] = useState(false);
  if (at === null || at === undefined) return <span class="muted">{never}</span>;
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return <span>{at}</span>;
  return (
    <time
      dateTime={date.toISOString()}
      title={isPointedAt ? dateAndTime(date.getTime()) : undefined}
      onPointerEnter={() => setPointedAt(true)}
    >
      {relative(date.getTime(), Date.now())}
    </time>
  );
}

/** Browsers offer a clipboard only on loopback and over HTTPS. */
export function CopyButton({ text, label }: { text: string; label: string }) {
  const [outcome, setOutcome] = useState<"Copied" | "Not allowed to copy">();
  if (!navigator.clipboard) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setOutcome("Copied"),
      () => setOutcome("Not allowed to copy"),
    );
  return (
    <Button
      small
      kind="quiet"
      icon={outcome === "Copied" ? "check" : outcome ? "warning" : "copy"}
      aria-label={outcome ?? label}
      title={outcome ?? label}
      onClick={copy}
      onBlur={() => setOutcome(undefined)}
    />
  );
}

/** More than this makes a browser slow to lay out, so the rest is drawn on request. */
const SHOWN_AT_ONCE = 50_000;

/** `copies` is the original, where `text` was laid out for reading. */
export function Code({ text, label = "text", copies = text }: { text: string; label?: string; copies?: string }) {
  const [isWhole, setWhole] = useState(false);
  const hidden = isWhole ? 0 : Math.max(0, text.length - SHOWN_AT_ONCE);
  return (
    <div class="code">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which must work by keyboard */}
      <pre tabIndex={0}>{text.slice(0, text.length - hidden)}</pre>
      <CopyButton text={copies} label={`Copy ${label}`} />
      {hidden > 0 && (
        <footer>
          <Button small onClick={() => setWhole(true)}>
            Show {plural(hidden, "more character")}
          </Button>
        </footer>
      )}
    </div>
  );
}

/** What is to be approved. Characters that draw nothing, or turn the text around, are spelled out so that they hide nothing. */
export function ActionText({ text }: { text: string }) {
  const spelled = text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
  return <Code text={spelled} label="the action" />;
}

function classOfLine(line: string): string | undefined {
  if (/^(@@|\+\+\+ |--- )/.test(line)) return "hunk";
  return { "+": "added", "-": "removed" }[line.charAt(0)];
}

/** A unified diff. */
export function Diff({ text }: { text: string }) {
  return (
    <div class="code diff">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which must work by keyboard */}
      <pre tabIndex={0}>
        {text
          .trimEnd()
          .split("\n")
          .map((line, at) => (
            <span key={at} class={classOfLine(line)}>{`${line}\n`}</span>
          ))}
      </pre>
    </div>
  );
}

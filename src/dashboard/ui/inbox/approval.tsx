import type { TurnRow } from "../../api/inbox.types.ts";
import { Code, Notice, plural, Time } from "../kit/index.ts";

/** Characters that draw nothing, or turn the text around, could hide what is being approved. */
const unmask = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);

export function Approval({ approval: { action, reason, expiresAt } }: { approval: NonNullable<TurnRow["approval"]> }) {
  return (
    <div class="stack tight">
      <Code text={unmask(action.text)} label="the action" />
      {action.cut > 0 && (
        <Notice tone="warn">{`Its last ${plural(action.cut, "character")} are not shown. Open the turn, and show everything, before you approve.`}</Notice>
      )}
      <p class="muted small">
        Why it asks: {reason}. The question expires <Time at={expiresAt} />.
      </p>
    </div>
  );
}

import type { TurnRow } from "../../api/inbox.types.ts";
import { ActionText, Notice, plural, Time } from "../kit/index.ts";

export function Approval({ approval: { action, reason, expiresAt } }: { approval: NonNullable<TurnRow["approval"]> }) {
  return (
    <div class="stack tight">
      <ActionText text={action.text} />
      {action.cut > 0 && (
        <Notice tone="warn">{`Its last ${plural(action.cut, "character")} are not shown. Open the turn, and show everything, before you approve.`}</Notice>
      )}
      <p class="muted small">
        Why it asks: {reason}. The question expires <Time at={expiresAt} />.
      </p>
    </div>
  );
}

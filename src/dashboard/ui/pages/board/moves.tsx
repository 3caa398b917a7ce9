import { useState } from "preact/hooks";
import type { Move, TaskDetail } from "../../../api/board.types.ts";
import { Button, Field } from "../../kit/index.ts";
import { AssigneeField, FormDialog } from "./forms.tsx";

type Change = Move | "assign";

/** `asks` names the text that may go with the move. */
const WORDING: Record<Change, { verb: string; effect: string; asks?: string }> = {
  promote: { verb: "Promote", effect: "It starts once its parents are done." },
  unblock: { verb: "Unblock", effect: "It starts again once its parents are done.", asks: "Comment for its worker" },
  claim: { verb: "Claim", effect: "You do it yourself, and no worker starts on it." },
  reclaim: { verb: "Reclaim", effect: "Its worker is stopped, and it starts afresh.", asks: "Reason" },
  complete: { verb: "Complete", effect: "Any worker is stopped, and its children may start.", asks: "Result" },
  block: { verb: "Block", effect: "Any worker is stopped, and it waits until it is unblocked.", asks: "Reason" },
  archive: {
    verb: "Archive",
    effect: "It leaves the board for good. If it is unfinished, its children go on waiting.",
  },
  assign: { verb: "Assign", effect: "That profile's gateway runs it." },
};

export function Moves({ task, onMove }: { task: TaskDetail; onMove(move: Change, text: unknown): Promise<void> }) {
  const [chosen, setChosen] = useState<Change>();
  const canAssign = !["running", "done", "archived"].includes(task.status);
  const wording = chosen && WORDING[chosen];
  return (
    <>
      {[...task.moves, ...(canAssign ? (["assign"] as const) : [])].map((move) => (
        <Button
          key={move}
          kind={move === "unblock" || move === "promote" ? "primary" : undefined}
          onClick={() => setChosen(move)}
        >
          {WORDING[move].verb}
        </Button>
      ))}
      {chosen && wording && (
        <FormDialog
          title={`${wording.verb} this task`}
          action={wording.verb}
          onSubmit={({ text }) => onMove(chosen, text)}
          onClose={() => setChosen(undefined)}
        >
          <p>{wording.effect}</p>
          {wording.asks && (
            <Field label={`${wording.asks} (optional)`}>{(id) => <textarea id={id} name="text" rows={3} />}</Field>
          )}
          {chosen === "assign" && <AssigneeField name="text" profiles={task.profiles} chosen={task.assignee} />}
        </FormDialog>
      )}
    </>
  );
}

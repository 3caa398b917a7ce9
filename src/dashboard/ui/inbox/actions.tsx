import type { Action, ActionRequest, ActionResult, TurnRow } from "../../api/inbox.types.ts";
import {
  api,
  Button,
  confirm,
  Dialog,
  Disclosure,
  Field,
  go,
  href,
  Icon,
  type IconName,
  Notice,
  Prose,
  plural,
  toast,
  useAction,
} from "../kit/index.ts";
import { noteChange } from "../lib/live.ts";
import { sharedState } from "../lib/shared-state.ts";
import { Approval } from "./approval.tsx";
import { nameOf } from "./status.tsx";

const ACTIONS: { action: Action; label: string; past: string; icon: IconName }[] = [
  { action: "approve", label: "Approve", past: "Approved", icon: "check" },
  { action: "deny", label: "Deny", past: "Denied", icon: "close" },
  { action: "retry", label: "Retry", past: "Retried", icon: "retry" },
  { action: "rerun", label: "Rerun", past: "Started again", icon: "play" },
  { action: "cancel", label: "Cancel", past: "Cancelled", icon: "cancel" },
];

type Options = Omit<ActionRequest, "ids">;

/** Asks before what cannot be taken back. Resolves to the user's choices, or to undefined for a no. */
async function ask(action: Action, turns: TurnRow[]): Promise<Options | undefined> {
  const them = turns.length === 1 ? "this turn" : plural(turns.length, "turn");
  const options: Options = {};
  const text = (name: "model" | "provider") => (id: string) => (
    <input
      id={id}
      placeholder="As configured"
      onInput={({ currentTarget }) => {
        options[name] = currentTarget.value.trim() || undefined;
      }}
    />
  );
  const questions = {
    cancel: {
      title: `Cancel ${them}?`,
      body: "Work in progress is stopped, and a reply that is still owed is not sent.",
      action: `Cancel ${them}`,
      dismiss: "Go back",
      danger: true,
    },
    rerun: {
      title: `Rerun ${them}?`,
      action: "Rerun",
      body: (
        <>
          <p>The message starts afresh as a new turn. Its tools run again, and a new reply is sent.</p>
          <Disclosure summary="Use another model">
            <Field label="Model">{text("model")}</Field>
            <Field label="Provider">{text("provider")}</Field>
          </Disclosure>
        </>
      ),
    },
    approve: {
      title: `Approve ${turns.length === 1 ? "this action" : plural(turns.length, "action")}?`,
      action: "Approve",
      wide: true,
      body: (
        <>
          {turns.map(({ id, approval }) => approval && <Approval key={id} approval={approval} />)}
          <Field label="Allow it">
            {(id) => (
              <select
                id={id}
                onChange={({ currentTarget }) => {
                  options.scope = currentTarget.value as Options["scope"];
                }}
              >
                <option value="once">This time only</option>
                <option value="session">For the rest of the session</option>
                <option value="always">Always, in this profile</option>
              </select>
            )}
          </Field>
        </>
      ),
    },
  };
  return action === "retry" || action === "deny" || (await confirm(questions[action])) ? options : undefined;
}

interface Report extends ActionResult {
  title: string;
  turns: TurnRow[];
}

/** It outlives the buttons, which go when the selection is used up. */
const report = sharedState<Report | undefined>(undefined);

export function Outcomes() {
  const shown = report.use();
  if (!shown) return null;
  const close = () => report.set(undefined);
  return (
    <Dialog wide title={shown.title} onClose={close} actions={<Button onClick={close}>Close</Button>}>
      {shown.notes.map((note) => (
        <Notice key={note} tone="warn">
          {note}
        </Notice>
      ))}
      <ul class="card list outcomes">
        {shown.outcomes.map(({ id, done, message, newId }, at) => (
          <li key={id} class={done ? "good" : "bad"}>
            <Icon name={done ? "ok" : "error"} />
            <div class="grow">
              <a class="clip" href={href(["inbox", newId ?? id])} onClick={close}>
                {shown.turns[at] ? nameOf(shown.turns[at]) : id}
              </a>
              <p class={done ? "muted small" : "toned small"}>
                <Prose text={message} />
              </p>
            </div>
          </li>
        ))}
      </ul>
    </Dialog>
  );
}

interface ActionsProps {
  turns: TurnRow[];
  /** Given for a selection, and told which of its turns were acted on. */
  onDone?: (turns: TurnRow[]) => void;
}

function ActionButton({ turns, onDone, action, label, past, icon }: ActionsProps & (typeof ACTIONS)[number]) {
  const { run, busy } = useAction(async () => {
    const options = await ask(action, turns);
    if (!options) return;
    const body: ActionRequest = {
      ...options,
      ids: turns.map(({ id }) => id),
      seen: turns.flatMap(({ approval }) => approval?.id ?? []),
    };
    const result = await api<ActionResult>(`/api/inbox/${action}`, { body });
    noteChange();
    if (onDone) {
      const done = turns.filter((_, at) => result.outcomes[at]?.done);
      report.set({ ...result, turns, title: `${past}: ${done.length} of ${plural(turns.length, "turn")}` });
      return onDone(done);
    }
    for (const { done, message, newId } of result.outcomes) {
      toast(message, done ? "good" : "bad");
      if (newId) go(href(["inbox", newId]));
    }
    for (const note of result.notes) toast(note, "warn");
  });
  return (
    <Button
      kind={action === "retry" || action === "approve" ? "primary" : undefined}
      icon={icon}
      busy={busy}
      onClick={() => run()}
    >
      {onDone ? `${label} ${turns.length}` : label}
    </Button>
  );
}

/** A button for each action that suits some of the turns. It acts on those. */
export function Actions({ turns, onDone }: ActionsProps) {
  return (
    <>
      {ACTIONS.map((one) => {
        const suited = turns.filter(({ actions }) => actions.includes(one.action));
        return suited.length > 0 && <ActionButton key={one.action} {...one} turns={suited} onDone={onDone} />;
      })}
    </>
  );
}

import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import type { TaskCard } from "../../../api/board.types.ts";
import { api, Button, Dialog, Field, go, href, messageOf, Notice, useProfile } from "../../kit/index.ts";

interface FormDialogProps {
  title: string;
  action: string;
  /** Gets the fields by name. A failure is shown in the dialog, which keeps what was typed. */
  onSubmit(values: Record<string, unknown>): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}

export function FormDialog({ title, action, onSubmit, onClose, children }: FormDialogProps) {
  const id = useId();
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  function submit(event: Event): void {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    onSubmit(Object.fromEntries(new FormData(event.target as HTMLFormElement))).then(onClose, (cause: unknown) => {
      setError(messageOf(cause));
      setBusy(false);
    });
  }
  const actions = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button type="submit" form={id} kind="primary" busy={isBusy}>
        {action}
      </Button>
    </>
  );
  return (
    <Dialog {...{ title, actions, onClose }}>
      <form id={id} class="stack" onSubmit={submit}>
        {children}
        {error && <Notice tone="bad">{error}</Notice>}
      </form>
    </Dialog>
  );
}

export function AssigneeField({ name, profiles, chosen }: { name: string; profiles: string[]; chosen: string | null }) {
  const [value, setValue] = useState(chosen && profiles.includes(chosen) ? chosen : "");
  return (
    <Field label="Assignee">
      {(id) => (
        <select {...{ id, name, value }} onChange={(event) => setValue(event.currentTarget.value)}>
          <option value="">Nobody</option>
          {profiles.map((profile) => (
            <option key={profile}>{profile}</option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function NewTask({ board, profiles, onClose }: { board: string; profiles: string[]; onClose(): void }) {
  const profile = useProfile();
  async function create(values: object): Promise<void> {
    const { id } = await api<TaskCard>("/api/board/tasks", { body: { ...values, board } });
    go(href(["board", id]));
  }
  return (
    <FormDialog title="New task" action="Create" onSubmit={create} onClose={onClose}>
      <Field label="Title">{(id) => <input id={id} name="title" required maxLength={500} />}</Field>
      <Field label="What is to be done">{(id) => <textarea id={id} name="body" rows={5} />}</Field>
      <AssigneeField name="assignee" profiles={profiles} chosen={profile} />
    </FormDialog>
  );
}

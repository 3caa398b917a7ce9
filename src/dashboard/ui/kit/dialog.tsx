import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { sharedState } from "../lib/shared-state.ts";
import { Button } from "./controls.tsx";
import { Prose } from "./text.tsx";

interface DialogProps {
  title: string;
  wide?: boolean | undefined;
  onClose(): void;
  actions: ComponentChildren;
  children?: ComponentChildren;
}

/** Open for as long as it is drawn. The browser holds the focus in it, and gives it back afterwards. */
export function Dialog({ title, wide, onClose, actions, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} class={wide ? "dialog wide" : "dialog"} aria-labelledby={id} onCancel={onClose}>
      <h2 id={id}>{title}</h2>
      {children && (
        <div class="stack">
          {typeof children === "string" ? (
            <p>
              <Prose text={children} />
            </p>
          ) : (
            children
          )}
        </div>
      )}
      <footer class="row">{actions}</footer>
    </dialog>
  );
}

interface Confirmation {
  title: string;
  body?: ComponentChildren;
  /** The button's label: a verb. */
  action: string;
  /** The other button's label. */
  dismiss?: string;
  danger?: boolean;
  wide?: boolean;
}

const pending = sharedState<(Confirmation & { answer(isAgreed: boolean): void }) | undefined>(undefined);

export function confirm(confirmation: Confirmation): Promise<boolean> {
  pending.get()?.answer(false);
  return new Promise((resolve) => {
    function answer(isAgreed: boolean): void {
      pending.set(undefined);
      resolve(isAgreed);
    }
    pending.set({ ...confirmation, answer });
  });
}

// A question about one page must not be answered on another.
addEventListener("popstate", () => pending.get()?.answer(false));

export function Confirmations() {
  const asked = pending.use();
  if (!asked) return null;
  const actions = (
    <>
      <Button onClick={() => asked.answer(false)}>{asked.dismiss ?? "Cancel"}</Button>
      <Button kind={asked.danger ? "danger" : "primary"} onClick={() => asked.answer(true)}>
        {asked.action}
      </Button>
    </>
  );
  return (
    <Dialog title={asked.title} wide={asked.wide} actions={actions} onClose={() => asked.answer(false)}>
      {asked.body}
    </Dialog>
  );
}

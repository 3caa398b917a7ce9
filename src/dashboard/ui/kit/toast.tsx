import { useState } from "preact/hooks";
import { messageOf } from "../lib/api.ts";
import { sharedState } from "../lib/shared-state.ts";
import { Button } from "./controls.tsx";
import { Icon } from "./icon.tsx";
import type { Tone } from "./layout.tsx";
import { TONE_ICONS } from "./states.tsx";
import { Prose } from "./text.tsx";

interface Toast {
  text: string;
  tone: Tone;
}

const SHOWN_MS = 6000;
const toasts = sharedState<Toast[]>([]);
const dismiss = (one: Toast): void => toasts.set(toasts.get().filter((other) => other !== one));

/** A failure stays until it is dismissed. */
export function toast(text: string, tone: Tone = "good"): void {
  const one = { text, tone };
  toasts.set([...toasts.get().filter((other) => other.text !== text), one]);
  if (tone !== "bad") setTimeout(dismiss, SHOWN_MS, one);
}

export function Toasts() {
  return (
    <div class="toasts" role="status">
      {toasts.use().map((one) => (
        <div key={one.text} class={`toast ${one.tone}`}>
          <Icon name={TONE_ICONS[one.tone]} />
          <span class="grow">
            <Prose text={one.text} />
          </span>
          <Button small kind="quiet" icon="close" aria-label="Dismiss" onClick={() => dismiss(one)} />
        </div>
      ))}
    </div>
  );
}

/** Wraps what a button does: `busy` is true meanwhile, and a failure becomes a toast. */
export function useAction<A extends unknown[]>(action: (...args: A) => Promise<unknown>) {
  const [busy, setBusy] = useState(false);
  function run(...args: A): void {
    setBusy(true);
    void action(...args)
      .catch((error: unknown) => toast(messageOf(error), "bad"))
      .finally(() => setBusy(false));
  }
  return { run, busy };
}

import type { ButtonHTMLAttributes, ComponentChildren } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { wholeNumber } from "../lib/format.ts";
import { Icon, type IconName } from "./icon.tsx";

interface ButtonProps extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, "class"> {
  kind?: "primary" | "danger" | "quiet" | undefined;
  small?: boolean;
  icon?: IconName;
  /** Ignores clicks but, unlike `disabled`, keeps the keyboard's focus. */
  busy?: boolean;
}

export function Button({ kind, small, icon, busy, children, onClick, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      class={["button", kind, small && "small", !children && "square"].filter(Boolean).join(" ")}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <span class="spinner" /> : icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface Choice<T extends string> {
  value: T;
  label: string;
  count?: number | undefined;
}

interface ChoiceProps<T extends string> {
  label: string;
  value: T;
  choices: readonly Choice<T>[];
  onChange(value: T): void;
}

/** Chooses what the content below shows. */
export function Tabs<T extends string>({ label, value, choices, onChange, small }: ChoiceProps<T> & { small?: true }) {
  return (
    <fieldset class={small ? "segments" : "tabs"} aria-label={label}>
      {choices.map((one) => (
        <button key={one.value} type="button" aria-pressed={one.value === value} onClick={() => onChange(one.value)}>
          {one.label}
          {one.count ? <span class="count">{wholeNumber(one.count)}</span> : null}
        </button>
      ))}
    </fieldset>
  );
}

export function Select<T extends string>({ label, value, choices, onChange }: ChoiceProps<T>) {
  // A value from the address is shown even if it is not on offer, since it is in force.
  const all = choices.some((one) => one.value === value) ? choices : [...choices, { value, label: value }];
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
      {all.map((one) => (
        <option key={one.value} value={one.value}>
          {one.label}
        </option>
      ))}
    </select>
  );
}

const TYPING_PAUSE_MS = 250;

/** Calls `onChange` once typing pauses. */
export function SearchBox({ label, value, onChange }: { label: string; value: string; onChange(text: string): void }) {
  const [draft, setDraft] = useState<string>();
  const latest = useRef(onChange);
  latest.current = onChange;
  useEffect(() => {
    if (draft === undefined) return;
    const timer = setTimeout(() => {
      latest.current(draft);
      setDraft(undefined);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  return (
    <div class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={draft ?? value}
        onInput={(event) => setDraft(event.currentTarget.value)}
      />
    </div>
  );
}

/** A label above the control that `children` draws with the given id. */
export function Field(props: { label: string; hint?: string; children(id: string): ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      {props.children(id)}
      {props.hint && <p class="muted small">{props.hint}</p>}
    </div>
  );
}

interface PagerProps {
  /** Left out where there is no such page. */
  onPrevious?: (() => void) | undefined;
  onNext?: (() => void) | undefined;
  previous?: string;
  next?: string;
  children?: ComponentChildren;
}

export function Pager({ onPrevious, onNext, previous = "Newer", next = "Older", children }: PagerProps) {
  if (!onPrevious && !onNext) return null;
  return (
    <nav class="pager" aria-label="Pages of this list">
      <span class="muted small grow">{children}</span>
      <Button small icon="left" disabled={!onPrevious} onClick={onPrevious}>
        {previous}
      </Button>
      <Button small disabled={!onNext} onClick={onNext}>
        {next}
        <Icon name="right" />
      </Button>
    </nav>
  );
}

import type { ComponentChildren } from "preact";
import type { Resource } from "../lib/use-api.ts";
import { Button } from "./controls.tsx";
import { Icon, type IconName } from "./icon.tsx";
import type { Tone } from "./layout.tsx";
import { Prose } from "./text.tsx";

export const TONE_ICONS: Record<Tone, IconName> = {
  good: "ok",
  warn: "warning",
  bad: "error",
  busy: "info",
  plain: "info",
};

interface MessageProps {
  title: string;
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone = "plain", title, action, children }: Partial<MessageProps> & { tone?: Tone }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={TONE_ICONS[tone]} />
      <div class="grow">
        {title && <strong>{title}</strong>}
        {children && <div>{typeof children === "string" ? <Prose text={children} /> : children}</div>}
      </div>
      {action}
    </div>
  );
}

/** `children` names the next step. */
export function Empty({ icon = "inbox", title, action, children }: MessageProps & { icon?: IconName }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p class="muted">{typeof children === "string" ? <Prose text={children} /> : children}</p>}
      {action}
    </div>
  );
}

export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <div class="loading" role="status">
      <span class="spinner" />
      {label}…
    </div>
  );
}

interface LoadedProps<T> {
  from: Resource<T>;
  /** What to say meanwhile. */
  label?: string;
  children(data: T): ComponentChildren;
}

/** Shows that something is loading, or why it failed, or else draws it. Old data stays under a later failure. */
export function Loaded<T>({ from: { data, error, loading, reload }, label = "Loading", children }: LoadedProps<T>) {
  const again = (
    <Button small icon="retry" busy={loading} onClick={reload}>
      Try again
    </Button>
  );
  return (
    <>
      {error !== undefined && (
        <Notice
          tone="bad"
          title={data === undefined ? "Could not load this" : "This may be out of date"}
          action={again}
        >
          {error}
        </Notice>
      )}
      {data !== undefined ? children(data) : error === undefined && <Loading label={label} />}
    </>
  );
}

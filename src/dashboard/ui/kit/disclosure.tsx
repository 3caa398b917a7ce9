import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon.tsx";

/** Its content is drawn only while it is open, so it may be large, or fetch something. */
export function Disclosure(props: { summary: ComponentChildren; open?: boolean; children: ComponentChildren }) {
  const [isOpen, setOpen] = useState(props.open ?? false);
  return (
    <details class="disclosure" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="right" />
        {props.summary}
      </summary>
      {isOpen && <div class="stack tight">{props.children}</div>}
    </details>
  );
}

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Icon } from "./icon.tsx";

interface PageHeaderProps {
  title: string;
  /** Beside the title. */
  badge?: ComponentChildren;
  lead?: ComponentChildren;
  back?: { href: string; label: string };
  /** Actions. */
  children?: ComponentChildren;
}

export function PageHeader({ title, badge, lead, back, children }: PageHeaderProps) {
  useEffect(() => {
    document.title = `${title} · Kerux`;
  }, [title]);
  return (
    <header class="page-header">
      {back && (
        <a class="back" href={back.href}>
          <Icon name="left" />
          {back.label}
        </a>
      )}
      <div class="page-title">
        <div class="row">
          <h1 class={title.length > 40 ? "clip two long" : undefined}>{title}</h1>
          {badge}
        </div>
        {lead && <p class="muted">{lead}</p>}
      </div>
      {children && <div class="row">{children}</div>}
    </header>
  );
}

interface CardProps {
  title?: ComponentChildren;
  actions?: ComponentChildren;
  /** No padding, for a table or a list that runs from edge to edge. */
  flush?: boolean;
  children?: ComponentChildren;
}

export function Card({ title, actions, flush, children }: CardProps) {
  return (
    <section class="card">
      {title && (
        <header>
          <h2>{title}</h2>
          {actions && <div class="row">{actions}</div>}
        </header>
      )}
      {flush ? children : <div class="card-body stack">{children}</div>}
    </section>
  );
}

/** Green works, amber waits or warns, red needs the operator, blue is under way. */
export type Tone = "good" | "warn" | "bad" | "busy" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** Names and values. A pair with no value is left out. */
export function Facts({ items }: { items: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {items
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

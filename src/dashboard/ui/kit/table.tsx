import type { ComponentChildren } from "preact";

export interface Column<T> {
  title: string;
  /** Drawn in place of the title. */
  head?: ComponentChildren;
  cell(row: T): ComponentChildren;
  /**
   * `main` takes the spare width, and heads the entry on a phone. `number` is set right. `wrap` may run over several
   * lines. `actions` has no visible title. `pick` is a leading checkbox.
   */
  kind?: "main" | "number" | "wrap" | "actions" | "pick";
  /** On a phone: `bare` shows the value without its title, and `hidden` nothing. */
  phone?: "bare" | "hidden";
}

interface TableProps<T> {
  label: string;
  columns: (Column<T> | false)[];
  rows: readonly T[];
  keyOf(row: T): string | number;
  isSelected?(row: T): boolean;
}

/** On a phone it becomes a list. A link of class `row-link` makes its whole row clickable. */
export function Table<T>({ label, columns, rows, keyOf, isSelected }: TableProps<T>) {
  const shown = columns.filter((column) => column !== false);
  const classOf = ({ kind, phone }: Column<T>) => [kind, phone && `phone-${phone}`].filter(Boolean).join(" ");
  return (
    <table class="table" aria-label={label}>
      <thead>
        <tr>
          {shown.map((column) => (
            <th key={column.title} scope="col" class={classOf(column)}>
              {column.head ?? <span class={column.kind === "actions" ? "unseen" : undefined}>{column.title}</span>}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)} class={isSelected?.(row) ? "selected" : undefined}>
            {shown.map((column) => (
              <td key={column.title} class={classOf(column)} data-title={column.title}>
                {column.cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

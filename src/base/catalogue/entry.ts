export type Severity = "error" | "warning" | "info";

export interface CatalogueEntry {
  level: Severity;
  title: string;
  /** What it means, and why it matters. */
  cause: string;
  remedy: string;
  /** What `kerux doctor --fix` does about it. */
  repair?: string;
  /** It is only `info` on a home that Hermes has never used. */
  hermesOnly?: boolean;
  /** One fault, one alarm: beside any of these findings, it is folded under that one. */
  yieldsTo?: string[];
}

export type Entries = Record<string, CatalogueEntry>;

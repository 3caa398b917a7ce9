/** One table of the settings reference. Types, defaults and variables come from the schema, so no meaning states them. */
export interface Topic {
  title: string;
  /** The page in docs/ that says more. */
  page: string;
  /** What every key begins with, dot included. */
  under: string;
  /** One line for each setting. */
  keys: Record<string, string>;
}

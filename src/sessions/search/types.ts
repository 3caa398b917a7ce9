export const ORDERS = ["relevance", "newest", "oldest"] as const;

export interface Query {
  profile: string;
  /** Any text. */
  text: string;
  limit: number;
  order: (typeof ORDERS)[number];
  roles?: readonly string[] | undefined;
  source?: string | undefined;
  exceptSources?: readonly string[] | undefined;
  /** Keys. */
  exceptSessions?: readonly string[] | undefined;
  /** Gives only the best message of each session. */
  oncePerSession?: boolean | undefined;
  /** These values are masked, and no message is found by them. */
  secrets: readonly string[];
}

export interface Hit {
  /** Its step's id. */
  id: number;
  /** The session's key. */
  session: string;
  role: string;
  at: number;
  snippet: string;
}

export interface Found {
  hits: Hit[];
  /** Why there may be matches that were not seen. For the user. */
  caveats: string[];
}

/** Told how much of the ledger is indexed, from 0 to 1, while that takes long. */
export type OnProgress = (share: number) => void;

/** Each method throws a UserError when the index cannot be used. */
export interface SearchIndex {
  /** Waits up to `patienceMs` for the index to hold what has been committed. If it does not, a caveat says so. */
  search(query: Query, patienceMs: number, onProgress?: OnProgress): Promise<Found>;
  /** Resolves once the index holds what has been committed, and nothing that has been deleted. */
  catchUp(onProgress?: OnProgress): Promise<void>;
  /** Whether anything has been indexed yet. */
  exists(): Promise<boolean>;
  /** Frees what it holds. It opens again by itself. */
  close(): Promise<void>;
}

export interface TaskCard {
  id: string;
  title: string;
  status: string;
  assignee: string | null;
  priority: number;
  movedAt: number;
}

export interface BoardColumn {
  status: string;
  count: number;
  /** `stuck` is the first cause that needs a person. */
  tasks: (TaskCard & { stuck: string | undefined })[];
}

export interface BoardView {
  board: string;
  boards: string[];
  profiles: string[];
  columns: BoardColumn[];
  /** Of each column. */
  offset: number;
  size: number;
  /** Hermes's board has open tasks that are not here. */
  isImportPending: boolean;
}

export type Move = "promote" | "unblock" | "claim" | "reclaim" | "complete" | "block" | "archive";

export interface TaskDetail extends TaskCard {
  board: string;
  body: string | undefined;
  result: string | undefined;
  createdAt: number;
  createdBy: string | undefined;
  workspace: string;
  skills: string[];
  failures: number;
  lastFailure: string | undefined;
  /** Why it does not move. */
  why: string[];
  moves: Move[];
  profiles: string[];
  parents: TaskCard[];
  children: TaskCard[];
  runs: {
    id: number;
    turnId: string | null;
    profile: string | null;
    outcome: string | null;
    at: number;
    endedAt: number | null;
    text: string | undefined;
  }[];
  comments: { at: number; author: string; body: string }[];
  events: { at: number; kind: string; detail: string }[];
  /** Some list holds only its latest entries. */
  isCut: boolean;
}

import { UserError } from "../../base/errors.ts";
import type { Mapping } from "../../base/records.ts";

/** A `ref` is written `e5`. */
export type Action =
  | { verb: "navigate"; url: string }
  | { verb: "snapshot" | "back" | "images" }
  | { verb: "click"; ref: string }
  | { verb: "type"; ref: string; text: string }
  | { verb: "scroll"; direction: "up" | "down" }
  | { verb: "press"; key: string }
  | { verb: "screenshot"; annotate: boolean }
  | { verb: "console"; clear: boolean }
  | { verb: "evaluate"; expression: string; clear: boolean }
  | { verb: "dialog"; accept: boolean; text?: string | undefined; id?: string | undefined }
  | CdpAction;

export interface CdpAction {
  verb: "cdp";
  method: string;
  params: Mapping;
  target?: string | undefined;
  frame?: string | undefined;
}

/** What an action brought back. */
export interface Yield {
  /** For the model as it is. */
  fields?: Mapping;
  /** The whole accessibility tree, with refs written `[@e5]`. */
  tree?: string;
  /** The value of a script or a CDP command, as JSON. */
  json?: string;
  /** In base64. */
  png?: string;
}

export interface Outcome extends Yield {
  /** The action failed, and the browser is still there. */
  error?: string;
  url?: string;
  title?: string | undefined;
  dialog?: Mapping | undefined;
  /** What has happened since the last action, such as a refused request or a new tab. */
  notes: string[];
}

/** One conversation's browser. It does one action at a time. */
export interface Driver {
  /** @throws PageGone */
  act(action: Action, limitMs: number): Promise<Outcome>;
  close(): Promise<void>;
}

/** The browser is lost, with its pages and cookies. The message is a clause, such as "the browser crashed". */
export class PageGone extends UserError {}

/** `refused` is false for a name that merely does not resolve. */
export type Verdict = { addresses: string[] } | { problem: string; refused: boolean };

export type Vet = (url: string) => Promise<Verdict>;

export const NO_PAGE = "No page is open. Open one with browser_navigate.";

export const NO_SCRIPTS =
  "The guard cannot see every request of this browser, so scripts and CDP commands are refused in it. " +
  "The user can allow them with browser.allow_private_urls.";

export const staleRef = (ref: string): string =>
  `@${ref} is not on the page now: the page has changed, or it never had that ref. Take a new browser_snapshot.`;

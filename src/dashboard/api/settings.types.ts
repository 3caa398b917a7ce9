import type { Paged, Remark } from "./lists.types.ts";

export interface SettingRow {
  key: string;
  /** Masked. A list is JSON. */
  value: string;
  /** A file and line, a variable, or "default". */
  source: string;
}

export interface SettingsView {
  file: string;
  /** How to change one of these settings, in backticks. */
  setCommand: string;
  notices: Remark[];
  /** Undefined while the files cannot be read. A notice says why. */
  settings: Paged<SettingRow> | undefined;
  counts: { set: number; all: number };
}

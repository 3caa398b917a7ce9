import { randomUUID } from "node:crypto";

/** Ids sort by time, which keeps each commit's index changes on few pages. */
export function newTurnId(): string {
  return `t${Date.now().toString(36)}${randomUUID().slice(0, 8)}`;
}

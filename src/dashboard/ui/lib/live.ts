import { sharedState } from "./shared-state.ts";

/** Counts the changes that the server has announced. */
export const changes = sharedState(0);

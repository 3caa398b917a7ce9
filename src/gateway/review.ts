import { UserError } from "../base/errors.ts";
import { missingJobs } from "../cron/route-jobs.ts";
import type { Notice } from "../home/layers.ts";
import type { Home } from "../home/paths.ts";
import { Setup } from "./setup.ts";

/** All that is wrong with a profile's files as they are now, also when they cannot be read. */
export function reviewHome(home: Home): Notice[] {
  try {
    const setup = new Setup(home);
    const jobs = missingJobs(setup.openRoutes, home).map(
      ({ evidence }): Notice => ({ level: "error", message: setup.settings.mask(evidence) }),
    );
    return [...jobs, ...setup.notices()];
  } catch (error) {
    if (error instanceof UserError) return [{ level: "error", message: error.message }];
    throw error;
  }
}

import { messageOf } from "../../base/errors.ts";
import { perform } from "./jobs.ts";
import type { Reply, Request } from "./protocol.ts";

// Does one job of the doctor's and ends.

/** A repair goes on to its end when nobody listens any more, so a closed channel is no fault. */
function tell(reply: Reply, then = (): void => undefined): void {
  process.send?.(reply, then);
}

process.once("message", (request: Request) => {
  // Ctrl-C in a terminal reaches this process too.
  if (request.job === "repair") process.on("SIGINT", () => undefined);
  perform(request, (progress) => tell({ progress })).then(
    (answer) => tell({ answer }, () => process.exit()),
    (error: unknown) => tell({ error: messageOf(error) }, () => process.exit()),
  );
});

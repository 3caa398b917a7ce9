import { fork } from "node:child_process";
import { UserError } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import type { Jobs, Reply } from "./protocol.ts";

export interface Asking {
  onProgress?: ((label: string) => void) | undefined;
  /** Kills the doctor, so a repair is given none. */
  signal?: AbortSignal | undefined;
}

/**
 * The doctor in a process of its own, since its checks block the thread and open files that the caller holds locks on.
 * @throws UserError when it gave no answer.
 */
export function askDoctor<Job extends keyof Jobs>(
  root: string,
  job: Job,
  asked: Jobs[Job]["asked"],
  { onProgress, signal }: Asking = {},
): Promise<Jobs[Job]["answer"]> {
  // The build puts it beside the other files of the bundle.
  const child = fork(new URL("./doctor.worker.js", import.meta.url), {
    ...{ execArgv: [], signal, killSignal: "SIGKILL" },
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  return new Promise((resolve, reject) => {
    const fail = (why: string): void => reject(new UserError(`The doctor could not finish: ${why}`));
    let complaint = "";
    child.stderr?.on("data", (chunk) => {
      complaint = (complaint + chunk).slice(-1000);
    });
    child.on("message", (reply: Reply) => {
      if ("progress" in reply) onProgress?.(reply.progress);
      else if ("error" in reply) fail(reply.error);
      else resolve(reply.answer as Jobs[Job]["answer"]);
    });
    child.on("error", (error) =>
      fail(signal?.aborted ? "it took too long, or was stopped. Try `kerux doctor` in a terminal." : error.message),
    );
    child.on("close", (code, ender) => fail(`its process ended with ${ender ?? code}. ${oneLine(complaint)}`));
    child.send({ job, root, ...asked });
  });
}

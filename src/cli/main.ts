import { CommanderError } from "commander";
import { hasCode, isSystemError, UserError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { withImpliedChat } from "./grammar/chat.ts";
import { withServerArgs } from "./grammar/mcp.ts";
import { createProgram } from "./program.ts";

for (const stream of [process.stdout, process.stderr]) {
  // The reader has gone, as `head` does. That is no reason to stop a gateway or to print a stack.
  stream.on("error", (error) => {
    if (!hasCode(error, "EPIPE", "EIO")) throw error;
  });
}

// A file size limit must be a failed write, which is reported, and not the end of the process.
process.on("SIGXFSZ", () => undefined);

try {
  const program = createProgram();
  await program.parseAsync(withImpliedChat(program, withServerArgs(process.argv.slice(2))), { from: "user" });
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    const isExpected = error instanceof UserError || isSystemError(error);
    console.error(isExpected ? `kerux: ${printable(error.message)}` : error);
    process.exitCode ||= 1;
  }
}

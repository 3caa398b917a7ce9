import { createContext, Script } from "node:vm";
import { asMapping, lazy } from "./records.ts";

const sandbox = lazy(() => ({ context: createContext({}), script: new Script("work()") }));

/**
 * The result of synchronous `work`, or undefined if it was ended after `ms`. For parsers and regular expressions that
 * outside text can make take minutes, during which the gateway would answer nobody.
 */
export function withinCpuLimit<T>(ms: number, work: () => T): T | undefined {
  const { context, script } = sandbox();
  context.work = work;
  try {
    return script.runInContext(context, { timeout: ms });
  } catch (error) {
    if (asMapping(error).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    context.work = undefined;
  }
}

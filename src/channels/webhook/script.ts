import { dirname } from "node:path";
import { execa } from "execa";
import { UserError } from "../../base/errors.ts";
import { formatJson, JsonError, type JsonObject, parseJson } from "../../base/json.ts";
import { oneLine } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import { childEnvironment } from "../../home/child-env.ts";
import type { Settings } from "../../home/settings.ts";
import { findScript, interpreterOf, killGroup } from "../scripts.ts";
import type { Payload } from "./payload.ts";

export interface ScriptInput {
  payload: Payload;
  event: string;
  deliveryId: string;
}

/**
 * The payload as the route's script leaves it, or undefined when the script drops the event.
 * @throws UserError when the script is missing, fails or takes too long.
 */
export async function runScript(
  name: string,
  input: ScriptInput,
  settings: Settings,
  signal: AbortSignal,
): Promise<Payload | undefined> {
  const output = (await execute(findScript(settings.home, name), input, settings, signal)).trim();
  if (output === "" || output === "[SILENT]") return undefined;
  const replacement = asObject(output);
  if (replacement) return replacement.get("__hermes_ignore__") === true ? undefined : replacement;
  const fields: JsonObject = input.payload instanceof Map ? input.payload : new Map([["payload", input.payload]]);
  return new Map([...fields, ["script_output", output]]);
}

async function execute(
  path: string,
  input: ScriptInput,
  { config, env, home }: Settings,
  signal: AbortSignal,
): Promise<string> {
  const { script_timeout_seconds: seconds, max_body_bytes } = config.platforms.webhook.extra;
  const child = execa(interpreterOf(path), [path], {
    input: formatJson(input.payload),
    cwd: dirname(path),
    extendEnv: false,
    env: {
      ...childEnvironment(env),
      HERMES_HOME: home.dir,
      HERMES_WEBHOOK_EVENT_TYPE: oneLine(input.event),
      HERMES_WEBHOOK_DELIVERY_ID: input.deliveryId,
    },
    maxBuffer: 4 * max_body_bytes,
    reject: false,
    // A group of its own, so that whatever it started ends with it.
    detached: true,
  });
  let endedBy: string | undefined;
  const end = (why: string): void => {
    endedBy = why;
    if (child.pid) killGroup(child.pid);
  };
  const onStop = (): void => end("was ended because the gateway is stopping");
  const timer = setTimeout(() => end(`took longer than ${seconds} s (script_timeout_seconds)`), seconds * SECOND);
  signal.addEventListener("abort", onStop);
  const result = await child;
  clearTimeout(timer);
  signal.removeEventListener("abort", onStop);

  if (!result.failed && !endedBy) return result.stdout;
  const why = endedBy ?? (result.exitCode ? `exited with ${result.exitCode}` : `failed (${result.shortMessage})`);
  throw new UserError(`The script ${path} ${why}. ${oneLine(result.stderr?.slice(-500) ?? "")}`.trim());
}

function asObject(output: string): JsonObject | undefined {
  try {
    const value = parseJson(output);
    return value instanceof Map ? value : undefined;
  } catch (error) {
    if (error instanceof JsonError) return undefined;
    throw error;
  }
}

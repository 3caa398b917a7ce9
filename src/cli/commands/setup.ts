import { text as readAll } from "node:stream/consumers";
import { UserError } from "../../base/errors.ts";
import { ensureHome } from "../../gateway/first-start.ts";
import { type ModelChoice, saveModel, tryModel } from "../../gateway/model-choice.ts";
import { selectHome } from "../../home/paths.ts";
import { type Options, print } from "../output.ts";

interface SetupOptions extends Options {
  provider?: string;
  model?: string;
  baseUrl?: string;
  keyStdin?: boolean;
}

export async function setup(options: SetupOptions): Promise<void> {
  const { provider, model, baseUrl, keyStdin } = options;
  const isInteractive = process.stdin.isTTY && !keyStdin && !(provider && model);
  if (!provider && !isInteractive) {
    throw new UserError(
      "There is no terminal to ask in. Run it like: kerux setup --provider openrouter --model MODEL --key-stdin < KEY_FILE",
    );
  }
  const home = selectHome(options);
  if (await ensureHome(home)) print(`Created a home in ${home.dir}.`);

  const choice: ModelChoice = isInteractive
    ? await (await import("../setup-questions.ts")).askForModel(home, { provider, model, baseUrl })
    : { provider: provider ?? "", model, baseUrl, key: keyStdin ? (await readAll(process.stdin)).trim() : undefined };
  print(await tryModel(home, choice));
  await saveModel(home, choice);
  print(
    `Saved in ${home.config}${choice.key ? `, and the key in ${home.env}` : ""}. A running gateway uses it from its next turn.`,
  );
}

import { type Command, Option } from "commander";
import { define, positiveCount } from "./define.ts";

function names(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").flatMap((name) => name.trim() || [])];
}

export function addChat(program: Command): void {
  define(program, () => import("../commands/chat.ts"))(
    "chat",
    "talk to the agent, with or without a gateway",
    (m) => m.chat,
  )
    .option("-q, --query <message>", "send one message, or standard input for -, and exit 1 if it is not answered")
    .addOption(new Option("-z, --oneshot <message>", "the same, printing nothing but the answer").conflicts("query"))
    .option("-Q, --quiet", "show no tool activity")
    .option("-c, --continue [title]", "go on in the last terminal session, or the one of this title")
    .addOption(new Option("-r, --resume <session>", "go on in any session, by id or title").conflicts("continue"))
    .option("-m, --model <id>", "use another model")
    .option("--provider <id>", "use another provider")
    .option("-t, --toolsets <names>", "use only these toolsets, separated by commas", names)
    .option("-s, --skills <names>", "load these skills with the first message", names)
    .option("--image <file>", "show the model an image with the first message")
    .option("--max-turns <count>", "the most model replies for one message", positiveCount)
    .option("--yolo", "approve whatever is not always refused");
}

/** `kerux -z MESSAGE` is short for `kerux chat -z MESSAGE`. */
export function withImpliedChat(program: Command, args: string[]): string[] {
  const at = args.findIndex((arg) => /^(-z|--oneshot(=|$))/.test(arg));
  const isCommand = (arg: string, index: number): boolean =>
    program.commands.some((command) => command.name() === arg) && !/^-(p|-profile|-home)$/.test(args[index - 1] ?? "");
  return at >= 0 && !args.slice(0, at).some(isCommand) ? ["chat", ...args] : args;
}

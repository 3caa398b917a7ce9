import type { ModelReply } from "../base/messages.ts";
import { countCharacters, plural } from "../base/text.ts";
import type { ModelRequest } from "./endpoint.ts";

/** The dry run's reply: what a model would have been sent. */
export function echoReply({ system, tools, prompt }: ModelRequest): ModelReply {
  const size = (text: string): string => plural(countCharacters(text), "character");
  const skills = (prompt?.skills ?? []).map((skill) =>
    "problem" in skill
      ? `${skill.name} (not loaded: ${skill.problem})`
      : `${skill.name} (${plural(skill.characters, "character")})`,
  );
  const text = [
    "[dry run] model.provider is echo, so no model was called. Run `kerux setup` to choose one.",
    "A model would have been sent:",
    `- System prompt: ${size(system)}`,
    `- Skills: ${skills.join(", ") || "none"}`,
    `- Tools: ${tools.map(({ name }) => name).join(", ") || "none"}`,
    `- Payload: ${size(prompt?.payload ?? "")}`,
    "",
    prompt?.payload ?? "",
  ].join("\n");
  return { message: { role: "assistant", text, toolCalls: [] }, cutShort: false };
}

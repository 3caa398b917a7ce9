import { print } from "../output.ts";
import { configJsonSchema } from "../reference/json-schema.ts";
import { settingsMarkdown } from "../reference/markdown.ts";

export function schema({ markdown }: { markdown?: boolean }): void {
  print(markdown ? settingsMarkdown() : JSON.stringify(configJsonSchema(), null, 2));
}

import { type KeyPath, valueAt } from "../base/records.ts";
import type { Place } from "./file-error.ts";
import type { EnvLayer, Layer } from "./layers.ts";
import { ENV_NAME, type Normalised } from "./spellings.ts";

type Shape = Layer & Normalised;

/** Finds where a setting got its value. */
export class Origins {
  constructor(
    private readonly shapes: Shape[],
    private readonly envLayers: EnvLayer[],
    private readonly variables: Map<string, string>,
  ) {}

  /** `key` is the name as it is written there. */
  find(path: KeyPath): { file: string; place: Place; key: string } | undefined {
    const dotted = path.join(".");
    const variable = this.variables.get(dotted) ?? (ENV_NAME.test(dotted) ? dotted : undefined);
    const envLayer = this.envLayers.findLast((layer) => layer.lines.has(variable ?? ""));
    if (variable && envLayer) {
      return { file: envLayer.file, place: { line: envLayer.lines.get(variable) ?? 1, column: 1 }, key: variable };
    }
    if (this.variables.has(dotted)) return { file: "environment", place: { line: 1, column: 1 }, key: variable ?? "" };
    const shape = this.shapes.findLast(({ data }) => valueAt(data, path) !== undefined);
    if (!shape) return undefined;
    const moved = [...shape.movedFrom].findLast(([to]) => `${dotted}.`.startsWith(`${to}.`));
    const written = moved ? [...moved[1].split("."), ...path.slice(moved[0].split(".").length)] : path;
    return { file: shape.file, place: shape.locate(written), key: written.join(".") };
  }

  describe(path: KeyPath, uses: string[]): string {
    const origin = this.find(path);
    if (!origin) return "default";
    const where = origin.file === "environment" ? origin.file : `${origin.file}:${origin.place.line}`;
    const notes = origin.key === path.join(".") ? uses.map((name) => `\${${name}}`) : [origin.key];
    return notes.length > 0 ? `${where} (${notes.join(", ")})` : where;
  }
}

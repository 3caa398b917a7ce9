import { EventEmitter } from "node:events";
import type { Dialog } from "playwright-core";
import { UserError } from "../../../base/errors.ts";
import type { Mapping } from "../../../base/records.ts";
import { oneLine } from "../../../base/text.ts";
import { formatDuration } from "../../../base/time.ts";
import type { Opening } from "../protocol.ts";
import { pageHasMovedOn } from "./explain.ts";

/** Alerts, confirms and prompts. A page stands still while one is open. */
export class Dialogs extends EventEmitter<{ opened: [] }> {
  readonly #open = new Map<string, { dialog: Dialog; timer: NodeJS.Timeout }>();
  #count = 0;

  constructor(
    private readonly rules: Opening["dialogs"],
    private readonly note: (text: string) => void,
  ) {
    super();
  }

  receive(dialog: Dialog): void {
    const { policy, limitMs } = this.rules;
    const settle = (accept: boolean, why: string): void => {
      const what = `The ${dialog.type()} dialog "${oneLine(dialog.message(), 300)}"`;
      this.note(`${what} was ${accept ? "accepted" : "dismissed"} ${why}.`);
      (accept ? dialog.accept(dialog.defaultValue()) : dialog.dismiss()).catch(pageHasMovedOn);
    };
    if (policy !== "must_respond") return settle(policy === "auto_accept", "by browser.dialog_policy");
    const id = `d${++this.#count}`;
    const expire = (): void => {
      this.#open.delete(id);
      settle(false, `after ${formatDuration(limitMs)} without an answer`);
    };
    this.#open.set(id, { dialog, timer: setTimeout(expire, limitMs).unref() });
    this.emit("opened");
  }

  /** The oldest open one, as the model is shown it. */
  get pending(): Mapping | undefined {
    const [id, { dialog }] = this.#live()[0] ?? ["", {}];
    const default_text = dialog?.defaultValue() ? oneLine(dialog.defaultValue()) : undefined;
    return dialog && { id, type: dialog.type(), message: oneLine(dialog.message()), default_text };
  }

  async answer(accept: boolean, text: string | undefined, wanted: string | undefined): Promise<void> {
    const [id, open] = this.#live().find(([each]) => !wanted || each === wanted) ?? [""];
    if (!open) throw new UserError(`No dialog ${wanted ? `${wanted} ` : ""}is open.`);
    this.#open.delete(id);
    clearTimeout(open.timer);
    await (accept ? open.dialog.accept(text ?? open.dialog.defaultValue()) : open.dialog.dismiss());
  }

  #live(): [string, { dialog: Dialog; timer: NodeJS.Timeout }][] {
    return [...this.#open].filter(([, { dialog }]) => !dialog.page()?.isClosed());
  }
}

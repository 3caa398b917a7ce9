import { EventEmitter } from "node:events";
import { memoize } from "../../../base/records.ts";
import { MINUTE } from "../../../base/time.ts";
import type { Site } from "../../site.ts";
import type { Desk } from "./desk.ts";
import { Lives } from "./live.ts";

/** A desk holds the ledger open, which would keep a restore or a repair in a terminal from replacing it. */
const IDLE_LIFE = 10 * MINUTE;

/** The profiles that the dashboard runs turns for. What runs them is loaded with the first. */
class Guests extends EventEmitter<{ stored: []; progress: [] }> {
  readonly #desks = new Map<string, Desk>();
  readonly #lives = new Map<string, Lives>();
  /** Desks open and close one after another, since a closing one ends its profile's tools. */
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly site: Site) {
    super();
    // Every open session's stream listens.
    this.setMaxListeners(0);
    const isLeft = (desk: Desk): boolean => !desk.isBusy && Date.now() - desk.usedAt > IDLE_LIFE;
    const timer = setInterval(() => site.log.inBackground("close an idle chat", this.#close(isLeft)), MINUTE).unref();
    site.onClose(() => {
      clearInterval(timer);
      return this.#close(() => true);
    });
  }

  /** Undefined unless it is open. */
  peek(profile: string): Desk | undefined {
    return this.#desks.get(profile);
  }

  livesOf(profile: string): Lives {
    const lives = this.#lives.get(profile) ?? new Lives();
    this.#lives.set(profile, lives);
    return lives;
  }

  open(profile: string): Promise<Desk> {
    return this.#inTurn(async () => {
      const setup = this.site.setup(profile);
      const { Desk } = await import("./desk.ts");
      const desk = this.peek(profile) ?? (await Desk.open(setup, this.livesOf(profile), (what) => this.emit(what)));
      desk.usedAt = Date.now();
      this.#desks.set(profile, desk);
      return desk;
    });
  }

  closeIdle(): Promise<unknown> {
    return this.#close((desk) => !desk.isBusy);
  }

  #close(isMeant: (desk: Desk) => boolean): Promise<unknown> {
    return this.#inTurn(() => {
      const meant = [...this.#desks].filter(([, desk]) => isMeant(desk));
      for (const [profile] of meant) this.#desks.delete(profile);
      return Promise.all(meant.map(([, desk]) => desk.close()));
    });
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = Promise.allSettled([result]);
    return result;
  }
}

export const guestsOf = memoize((site: Site) => new Guests(site));

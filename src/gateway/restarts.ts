import { existsSync } from "node:fs";
import { UserError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { SECOND, within } from "../base/time.ts";
import { currentOf, isTurnOf, rollOn, stepAway } from "../health/service/rolling.ts";
import { ASKER_PATIENCE, changeWish, readWishes, refusal, TURN_PATIENCE, type Wish } from "../health/service/wishes.ts";
import { changeOfLedger } from "../home/ledger-review.ts";
import { runningTurns } from "../ledger/claims.ts";
import { onNodes } from "../ledger/nodes.ts";
import { readParts } from "../ledger/outbox.ts";
import { post } from "../ledger/posts.ts";
import { readRequest } from "../ledger/requests.ts";
import type { Db, Turn } from "../ledger/types.ts";
import type { Cluster } from "../store/cluster.ts";
import type { Gateway } from "./gateway.ts";
import type { Profile } from "./profile.ts";
import { Setup } from "./setup.ts";

const LOOK_EVERY = SECOND / 2;
/** An owed reply outlives the restart, and a channel that cannot send may be the reason for it. */
const SEND_PATIENCE = 15 * SECOND;

/** Grants or refuses restarts, says when one is due, and tells those who asked the last gateway that this one is up. */
export class Restarts {
  /** Resolves when a restart is granted and what it waits for has ended. */
  readonly due: Promise<void>;
  #fallDue!: () => void;
  /** The turns that a granted restart waits for, each with the time at which it stops waiting. */
  #awaited: Map<string, number> | undefined;
  /** By profile, the wishes that an earlier process left. Acting on one would be a restart loop. */
  readonly #inherited = new Map<string, string[]>();
  /** In a cluster, the wishes whose turn has come to this node, by profile. */
  readonly #serving = new Map<string, string>();
  #isSignalled = false;
  #work: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(private readonly gateway: Gateway) {
    this.due = new Promise((resolve) => {
      this.#fallDue = resolve;
    });
  }

  async watch(): Promise<void> {
    await this.#inTurn(() => this.#look());
    if (!this.#isClosed) this.#timer = setTimeout(() => void this.watch(), LOOK_EVERY);
  }

  /** A signal leaves no wish in the ledger, so it also works while kerux.db cannot be written. It is for this node alone. */
  onSignal(): void {
    void this.#inTurn(async () => {
      const obstacle = await this.#obstacle();
      if (obstacle) return this.#logRefusal(obstacle);
      await this.#grant("SIGUSR1");
      this.#isSignalled = true;
    });
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  get #profiles(): Profile[] {
    return [...this.gateway.profiles.values()];
  }

  get #log(): Log | undefined {
    return this.#profiles[0]?.log;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#work = this.#work
      .then(() => (this.#isClosed ? undefined : work()))
      .catch((error: unknown) => (this.#isClosed ? undefined : this.#log?.couldNot("see to a restart", error)));
    return this.#work;
  }

  async #look(): Promise<void> {
    if (await this.#isDrained()) {
      // The files may have changed while the turns ended, and it may be the turn itself that changed them.
      const obstacle = await this.#obstacle();
      if (obstacle) await this.#callOff(obstacle);
      else if (await this.#mayGo()) {
        this.close();
        return this.#fallDue();
      }
    }
    const { store } = this.gateway;
    for (const { name } of this.#profiles) {
      const wishes = await readWishes(store.read, name);
      if (store.cluster && currentOf(wishes)) await this.#takePart(store.cluster, name);
      // A cluster's wish names the processes that it is for.
      const inherited = this.#inherited.get(name) ?? (store.cluster ? [] : wishes.map(({ id }) => id));
      this.#inherited.set(name, inherited);
      for (const wish of wishes) {
        const isOpen = wish.state === "asked" || wish.state === "granted";
        if (isOpen && inherited.includes(wish.id)) await this.#change(name, wish, { state: "done" });
        else if (wish.state === "asked") await this.#judge(name, wish);
        else if (!isOpen && wish.after && !wish.isTold) await this.#tell(name, wish, wish.after);
      }
    }
  }

  async #takePart(cluster: Cluster, profile: string): Promise<void> {
    const { store } = this.gateway;
    await rollOn(store, cluster, profile);
    const wish = currentOf(await readWishes(store.read, profile));
    if (!wish || !isTurnOf(cluster.node, wish) || this.#serving.get(profile) === wish.id) return;
    await this.#grant(askerOf(wish), wish.after);
    this.#serving.set(profile, wish.id);
  }

  /** In a cluster, not if the wish has been called off meanwhile. */
  async #mayGo(): Promise<boolean> {
    const { store } = this.gateway;
    const { cluster } = store;
    if (!cluster) return true;
    const isWished = await store.write(async (tx) => {
      const stepped = [];
      for (const profile of this.#serving.keys()) stepped.push(await stepAway(tx, profile, cluster.node));
      return stepped.includes(true);
    });
    if (isWished || this.#isSignalled) return true;
    this.#forget();
    return false;
  }

  #forget(): void {
    [this.#awaited, this.#isSignalled] = [undefined, false];
    this.#serving.clear();
  }

  #change(profile: string, wish: Wish, changes: Partial<Wish>): Promise<boolean> {
    return this.gateway.store.write((tx) => changeWish(tx, profile, wish, changes));
  }

  async #judge(profile: string, wish: Wish): Promise<void> {
    const cause = await this.#obstacle();
    if (cause) {
      this.#logRefusal(cause);
      await this.#change(profile, wish, { state: "refused", cause });
      return;
    }
    const after = await this.#ownTurn(wish.turnId);
    const others = (await this.#running()).filter(({ id }) => id !== wish.turnId).length;
    const isGranted = await this.#change(profile, wish, { state: "granted", after, others });
    // A node waits for its turn.
    if (isGranted && !this.gateway.store.cluster) await this.#grant(askerOf(wish), after);
  }

  async #grant(askedBy: string, after?: string): Promise<void> {
    this.#log?.always("info", `Restart asked for by ${askedBy}`);
    const awaited = this.#awaited ?? new Map<string, number>();
    this.#awaited = awaited;
    if (after) awaited.set(after, Date.now() + ASKER_PATIENCE);
    for (const { id } of await this.#running()) if (!awaited.has(id)) awaited.set(id, Date.now() + TURN_PATIENCE);
  }

  async #callOff(cause: string): Promise<void> {
    this.#logRefusal(cause);
    const { read, cluster } = this.gateway.store;
    this.#forget();
    for (const { name } of this.#profiles) {
      for (const wish of await readWishes(read, name)) {
        if (wish.state === "granted" && (!cluster || isTurnOf(cluster.node, wish)))
          await this.#change(name, wish, { state: "refused", cause: cluster ? onNodes([cluster.node], cause) : cause });
      }
    }
  }

  #logRefusal(cause: string): void {
    this.#log?.always("error", refusal(cause).message);
  }

  /** Once the asking turn has ended, so that this comes after its reply. */
  async #tell(profile: string, wish: Wish, turnId: string): Promise<void> {
    const { store, profiles } = this.gateway;
    const turn = await readTurn(store.read, turnId);
    if (turn?.finished_at === null) return;
    const ledger = turn && profiles.get(turn.profile)?.ledger;
    const text = wish.state === "done" ? "The gateway is back." : refusal(wish.cause).message;
    await store.write(async (tx) => {
      await changeWish(tx, profile, wish, { isTold: true });
      if (!ledger) return;
      const { targets = [] } = (await readRequest(tx, turnId)).audience ?? {};
      if (targets.length > 0) await post(tx, ledger, turn, { name: `restart-${wish.state}`, text, targets });
    });
  }

  /** The turn at the top of the asker's family, if this process runs it. */
  async #ownTurn(id: string | undefined): Promise<string | undefined> {
    const turn = id ? await readTurn(this.gateway.store.read, id) : undefined;
    if (!turn || turn.runner || !this.gateway.profiles.has(turn.profile)) return undefined;
    return (await this.#ownTurn(turn.parent_id ?? undefined)) ?? turn.id;
  }

  async #running(): Promise<Turn[]> {
    const { read, cluster } = this.gateway.store;
    if (cluster) return this.#profiles.flatMap(({ running }) => running);
    return (await Promise.all(this.#profiles.map(({ ledger }) => runningTurns(read, ledger)))).flat();
  }

  async #isDrained(): Promise<boolean> {
    if (!this.#awaited) return false;
    for (const [id, until] of this.#awaited) {
      if (Date.now() < until && (await isUnderWay(this.gateway.store.read, id))) return false;
      this.#awaited.delete(id);
    }
    return true;
  }

  /** Why a new process would not start, or would start without what this one serves. */
  async #obstacle(): Promise<string | undefined> {
    const gone = [process.execPath, process.argv[1] ?? ""].find((path) => !existsSync(path));
    if (gone) return `It could not start again, because ${gone} is gone. Stop it, and start the new copy.`;
    for (const profile of this.#profiles) {
      const fault = await settingsFault(profile);
      if (fault) return `It could not start again with these settings: ${profile.settings.mask(fault)}`;
    }
    const { store, databaseUrl } = this.gateway;
    if (store.cluster && store.fault) return `It could not start again without its database. ${store.fault}`;
    const [first] = this.#profiles;
    const change = first && changeOfLedger(first.setup.home, databaseUrl);
    if (!change || change.isSame) return undefined;
    return `It would leave its ledger behind. ${change.message} To change ledgers, stop every gateway and then start them.`;
  }
}

const askerOf = ({ turnId }: Wish): string => (turnId ? `turn ${turnId}` : "kerux gateway restart");

async function settingsFault(profile: Profile): Promise<string | undefined> {
  profile.refresh();
  try {
    new Setup(profile.setup.home);
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
  // A listener that hangs is a reason for a restart, and none against it.
  return profile.setup.brokenFiles[0]?.evidence ?? (await within(2 * SECOND, profile.listener.sync()))?.message;
}

function readTurn(db: Db, id: string): Promise<Turn | undefined> {
  return db.selectFrom("turns").selectAll().where("id", "=", id).executeTakeFirst();
}

async function isUnderWay(db: Db, id: string): Promise<boolean> {
  const turn = await readTurn(db, id);
  if (!turn) return false;
  if (turn.finished_at === null) return true;
  return (
    Date.now() - turn.finished_at < SEND_PATIENCE && (await readParts(db, id)).some(({ state }) => state === "owed")
  );
}

import { type Selectable, sql } from "kysely";
import type { Log } from "../base/log.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../base/time.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { SamplesTable } from "../store/schema.ts";
import type { Db } from "../store/store.ts";

const KEPT_FOR = 7 * DAY + HOUR;
/** The most that a plot lags, and that a kill loses of it. */
const SAVE_INTERVAL = 10 * SECOND;

const SUMS = ["answered", "failed", "latency_sum", "input_tokens", "output_tokens"] as const;
const PEAKS = ["latency_max", "queue_age", "memory"] as const;

export type Figures = Pick<Selectable<SamplesTable>, (typeof SUMS | typeof PEAKS)[number]>;

/** Counts a profile's work in memory, so that it costs a turn no write, and adds it to the minute's row. */
export class Sampler {
  /** What is not saved yet, by minute. */
  readonly #unsaved = new Map<number, Figures>();
  #saved = { at: 0, minute: 0 };

  /** @param node tells apart the gateways that serve one profile together. */
  constructor(
    private readonly ledger: Ledger,
    private readonly log: Log,
    private readonly node = "",
  ) {
    ledger.on("answered", ({ received_at }) => {
      const figures = this.#current();
      const latency = Math.max(0, Date.now() - received_at);
      figures.answered++;
      figures.latency_sum += latency;
      figures.latency_max = Math.max(figures.latency_max, latency);
    });
    ledger.on("recorded", (_, step) => {
      if (!("usage" in step) || !step.usage) return;
      const figures = this.#current();
      figures.input_tokens += Math.round(step.usage.input);
      figures.output_tokens += Math.round(step.usage.output);
    });
    ledger.on("parked", () => this.#current().failed++);
  }

  /** Call it every second. An idle gateway commits once a minute, which is how its plot shows that it ran. */
  note(queueAge: number): void {
    const figures = this.#current();
    figures.queue_age = Math.max(figures.queue_age, Math.round(queueAge));
    figures.memory = Math.max(figures.memory, process.memoryUsage.rss());
    const hasNews = figures.queue_age > 0 || SUMS.some((name) => figures[name] > 0);
    const isDue = hasNews && Math.abs(Date.now() - this.#saved.at) >= SAVE_INTERVAL;
    if (isDue || minuteNow() !== this.#saved.minute) this.save();
  }

  save(): void {
    const { ledger, node } = this;
    const rows = Array.from(this.#unsaved, ([at, figures]) => ({
      at,
      profile: ledger.profile,
      node,
      pid: process.pid,
      ...figures,
    }));
    this.#unsaved.clear();
    this.#saved = { at: Date.now(), minute: minuteNow() };
    if (rows.length > 0)
      this.log.inBackground(
        "record the minute's figures",
        ledger.store.write((tx) => addSamples(tx, rows)),
      );
  }

  #current(): Figures {
    const minute = minuteNow();
    const figures =
      this.#unsaved.get(minute) ?? (Object.fromEntries([...SUMS, ...PEAKS].map((name) => [name, 0])) as Figures);
    this.#unsaved.set(minute, figures);
    return figures;
  }
}

const minuteNow = (): number => Math.floor(Date.now() / MINUTE) * MINUTE;

async function addSamples(tx: Db, rows: SamplesTable[]): Promise<void> {
  const [old, added] = ["samples", "excluded"].map((table) => (name: string) => sql.ref(`${table}.${name}`)) as [
    Column,
    Column,
  ];
  const merged = Object.fromEntries([
    ...SUMS.map((name) => [name, sql`${old(name)} + ${added(name)}`]),
    ...PEAKS.map((name) => [
      name,
      sql`case when ${old(name)} > ${added(name)} then ${old(name)} else ${added(name)} end`,
    ]),
    ["pid", added("pid")],
  ]);
  await tx
    .insertInto("samples")
    .values(rows)
    .onConflict((conflict) => conflict.columns(["at", "profile", "node"]).doUpdateSet(merged))
    .execute();
  await tx
    .deleteFrom("samples")
    .where("at", "<", Date.now() - KEPT_FOR)
    .execute();
}

type Column = (name: string) => unknown;

/** The profiles' figures together, by the start of each span of `step` milliseconds in which a gateway ran. */
export async function readSamples(
  db: Db,
  profiles: string[],
  since: number,
  step: number,
): Promise<Map<number, Figures>> {
  const columns = (ofMemory: "max" | "sum"): unknown =>
    sql.raw(
      [
        ...SUMS.map((name) => `sum(${name}) as ${name}`),
        ...PEAKS.map((name) => `${name === "memory" ? ofMemory : "max"}(${name}) as ${name}`),
      ].join(),
    );
  // Profiles that share a process each record all of its memory, so that is added up over processes only.
  const { rows } = await sql<Figures & { span: number }>`
    select at - at % ${sql.lit(step)} as span, ${columns("max")} from (
      select at, ${columns("sum")} from (
        select at, ${columns("max")} from samples where at >= ${since} and profile in (${sql.join(profiles)})
        group by at, node, pid
      ) as by_process group by at
    ) as by_minute group by 1`.execute(db);
  // PostgreSQL gives a sum as text.
  const asNumbers = (row: object): Figures =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [name, Number(value)])) as Figures;
  return new Map(rows.map(({ span, ...figures }) => [Number(span), asNumbers(figures)]));
}

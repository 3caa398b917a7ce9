import { CATALOGUE, type Problem } from "../base/findings.ts";
import type { Log } from "../base/log.ts";
import type { Fields } from "../base/log-record.ts";
import type { Sighting } from "../base/node-report.ts";
import type { Mask } from "../base/secrets.ts";
import { oneLine } from "../base/text.ts";
import type { Db } from "../store/store.ts";
import { raiseIncident, resolveIncident, storedIncidents } from "./incidents.ts";
import type { Ledger } from "./ledger.ts";

/** Selects open incidents: by the start of their id (`provider.`), and by subject when one is given. */
export interface Scope {
  findings: readonly string[];
  subject?: string;
  /** Those that the doctor's periodic run found, which no other scope sees: each keeper resolves only its own. */
  byDoctor?: boolean;
}

/** Begins the evidence of an incident that the doctor's periodic run found. */
export const BY_DOCTOR = "The doctor found: ";

/** When each thing last worked, by a name such as `model:custom/gpt` or `sent:telegram`. */
export type Successes = Record<string, number>;

export const keyOf = ({ finding, subject }: Problem): string => `${finding} ${subject}`;

/** Only a later try shows that one of these is over, and in a cluster another node may be the one to make it. */
export const OF_THE_OUTSIDE = ["provider.", "webhook.script_failed"];

/** What the node that leads keeps, and the next lead could not find again at once. */
const isOfTheLead = ({ finding, evidence }: Problem): boolean =>
  finding === "cron.run_failed" || finding === "kanban.gave_up" || evidence.startsWith(BY_DOCTOR);

/**
 * The gateway's open incidents. They are kept in memory as well as in the ledger, so that a success
 * costs no write and health still answers when storage is what broke. In a cluster most are this node's alone, and go
 * into its report instead of the table.
 */
export class Monitor {
  readonly successes: Successes = {};
  /** How often, since the start. */
  readonly counts = new Map<string, number>();
  /** When something of the outside last worked, by the subject that its incident would have. */
  readonly cleared: Record<string, number> = {};
  /** Set in a cluster. `changed` is called when this node's own incidents have. */
  node: { leads(): boolean; changed(): void } | undefined;
  readonly #open = new Map<string, Problem>();
  readonly #sightings = new Map<string, Sighting>();

  constructor(
    private readonly ledger: Ledger,
    private readonly mask: Mask,
    private readonly log: Log,
  ) {}

  /** Takes over what an earlier process or lead left open. Parked turns keep their own incident, in their own commits. */
  async load(): Promise<void> {
    for (const incident of await storedIncidents(this.ledger.store.read, this.ledger.profile)) {
      const { finding, subject } = incident;
      if (finding === "turn.parked" || this.#open.has(keyOf(incident))) continue;
      if (this.#isStored(incident)) this.#open.set(keyOf(incident), incident);
      // It came with a ledger that was moved from SQLite, and is true of no node.
      else this.#record((tx) => resolveIncident(tx, this.ledger.profile, finding, subject));
    }
  }

  /** For a node that does not lead: forgets what is the lead's to keep, and leaves it open. */
  handOver(): void {
    for (const [key, problem] of this.#open) if (isOfTheLead(problem)) this.#open.delete(key);
    this.reconcile({ findings: ["alerts."] });
  }

  /** In a cluster, this node's own. */
  get sightings(): Sighting[] {
    return [...this.#sightings.values()];
  }

  get open(): Problem[] {
    return [...this.#open.values()];
  }

  worked(kind: "model" | "sent" | "received", name: string): void {
    const key = `${kind}:${name}`;
    this.successes[key] = Date.now();
    this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
  }

  raise({ finding, subject, evidence }: Problem, fields?: Fields): void {
    const problem = { finding, subject, evidence: this.mask(evidence) };
    const key = keyOf(problem);
    const known = this.#open.get(key);
    if (!known) {
      const { title, remedy } = CATALOGUE[finding];
      this.log.always("warn", `${title}: ${problem.evidence}`, { ...fields, incident: finding, subject, remedy });
    }
    if (known && this.#isStored(known) !== this.#isStored(problem)) this.#withdraw(known);
    this.#open.set(key, problem);
    if (this.#isStored(problem)) return this.#record((tx) => raiseIncident(tx, this.ledger.profile, problem));
    const { count = 0, first_seen = Date.now() } = this.#sightings.get(key) ?? {};
    const seen = { evidence: oneLine(problem.evidence), count: count + 1, first_seen, last_seen: Date.now() };
    this.#sightings.set(key, { ...problem, ...seen });
    if (!known) this.node?.changed();
  }

  within(scope: Scope): Problem[] {
    return this.open.filter((open) => inScope(open, scope));
  }

  has(scope: Scope): boolean {
    return this.within(scope).length > 0;
  }

  /** Raises `problem`, and resolves whatever else is open in `scope`: one thing has one fault at a time. */
  replace(scope: Scope, problem: Problem, fields?: Fields): void {
    this.raise(problem, fields);
    this.reconcile(scope, [problem]);
  }

  /** Makes `problems` the only open incidents in `scope`. Returns whether any was resolved. */
  reconcile(scope: Scope, problems: readonly Problem[] = []): boolean {
    if (scope.subject && problems.length === 0 && scope.findings.some((start) => OF_THE_OUTSIDE.includes(start)))
      this.cleared[scope.subject] = Date.now();
    const current = new Set(problems.map(keyOf));
    const cured = this.within(scope).filter((open) => !current.has(keyOf(open)));
    for (const problem of cured) this.resolve(problem);
    for (const problem of problems) {
      if (this.#open.get(keyOf(problem))?.evidence !== this.mask(problem.evidence)) this.raise(problem);
    }
    return cured.length > 0;
  }

  resolve(problem: Problem): void {
    this.#open.delete(keyOf(problem));
    this.log.always("info", "Incident resolved", { incident: problem.finding, subject: problem.subject });
    this.#withdraw(problem);
  }

  #isStored(problem: Problem): boolean {
    return !this.node || isOfTheLead(problem);
  }

  #withdraw(problem: Problem): void {
    const { finding, subject } = problem;
    if (this.#sightings.delete(keyOf(problem))) this.node?.changed();
    else if (this.node?.leads() ?? true)
      this.#record((tx) => resolveIncident(tx, this.ledger.profile, finding, subject));
  }

  #record(work: (tx: Db) => Promise<void>): void {
    // A terminal chat tells its user, and would leave behind incidents that no process resolves.
    if (!this.ledger.runner) this.log.inBackground("record an incident", this.ledger.store.write(work));
  }
}

function inScope({ finding, subject, evidence }: Problem, scope: Scope): boolean {
  if (evidence.startsWith(BY_DOCTOR) !== (scope.byDoctor ?? false)) return false;
  return scope.findings.some((start) => finding.startsWith(start)) && (scope.subject ?? subject) === subject;
}

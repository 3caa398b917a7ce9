import { hostname } from "node:os";
import { messageOf } from "../base/errors.ts";
import type { Problem } from "../base/findings.ts";
import { isLive, type NodeReport, type NodeState, type Sighting } from "../base/node-report.ts";
import { SECOND, within } from "../base/time.ts";
import { VERSION } from "../base/version.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import { isOnThisHost, nodesInHome, removeNodeFiles, sweepNodeFiles, writeNodeFile } from "../home/node-files.ts";
import { keyOf, OF_THE_OUTSIDE } from "../ledger/monitor.ts";
import { incidentsOfNodes, readNodes, removeNode, saveReport } from "../ledger/nodes.ts";
import type { Cluster } from "../store/cluster.ts";
import { digestOf, portsOf } from "./settings-digest.ts";
import type { Vitals } from "./vitals.ts";

/** Begins the log line by which the doctor counts crashes. */
export const SUCCEEDS = "This node takes the place of one that did not stop cleanly";
/** A slower answer says too little about the server's clock. */
const LONGEST_MEASURE = SECOND / 2;
/** A node that still gets work, and still fails at it, keeps its incident whatever the others achieve. */
const QUIET_FOR = 15 * SECOND;
const LEAVE_LIMIT = SECOND;
const SETUP_FINDINGS: readonly string[] = ["provider.not_configured", "provider.unknown", "provider.key_missing"];

interface Own extends Pick<NodeReport<Vitals>, "isUp" | "webhookUrl" | "vitals"> {
  /** Faults of the process as a whole. */
  shared: Problem[];
}

/** What a profile's watch adds in a cluster: it reports on this node, and reads the others' reports. */
export class NodeWatch {
  /** Of all the profile's nodes, as last read. */
  incidents: Sighting[] = [];
  #clockAhead: number | undefined;
  #saving: Promise<void> | undefined;
  #isOwed = false;
  #hasLeft = false;
  #isFileFailing = false;

  constructor(
    private readonly profile: ChannelProfile,
    private readonly cluster: Cluster,
    private readonly own: () => Own,
  ) {}

  /** Resolves once the table has this report or a later one, or cannot be written. */
  publish(): Promise<void> {
    if (this.#hasLeft) return Promise.resolve();
    // Not behind the table, whose server may take long to fail.
    this.#writeFile();
    this.#isOwed = true;
    this.#saving ??= this.#save().finally(() => {
      this.#saving = undefined;
    });
    return this.#saving;
  }

  /**
   * @param mayAlert this process leads some profile, which may speak for this one.
   * @throws StorageError
   */
  async look(mayAlert: boolean): Promise<void> {
    const { monitor, ledger, name } = this.profile;
    if (!mayAlert && !monitor.has({ findings: OF_THE_OUTSIDE })) return;
    const nodes = await readNodes<Vitals>(ledger.store.read, name);
    this.incidents = incidentsOfNodes(nodes);
    const stale = monitor.sightings.filter(
      ({ finding, last_seen }) =>
        OF_THE_OUTSIDE.some((start) => finding.startsWith(start)) && Date.now() - last_seen >= QUIET_FOR,
    );
    const others = nodes.filter((node) => isLive(node) && node.name !== this.cluster.node);
    for (const incident of stale.filter((each) => others.some((node) => this.#disproves(node, each))))
      monitor.resolve(incident);
  }

  /** Once this node has started. One that was lost on this host need not be missed any longer. */
  async succeed(): Promise<void> {
    const { ledger, name, settings, log } = this.profile;
    // One that is only suspended or reconnecting has lost its lock in PostgreSQL, and not the one on this host.
    const here = nodesInHome(settings.home).filter(isLive);
    const isDead = (node: NodeState): boolean => !isLive(node) && here.every((each) => each.name !== node.name);
    const lost = (await readNodes(ledger.store.read, name)).filter((node) => isOnThisHost(node) && isDead(node));
    const isAlike = ({ ports }: NodeState): boolean => ports.join() === portsOf(settings).join();
    for (const node of [...lost.filter(isAlike), ...lost.filter((each) => !isAlike(each))]) {
      // Another node that is starting may have taken its place.
      if (!(await removeNode(this.cluster.aside, name, node.name))) continue;
      log.always("warn", SUCCEEDS, { lost: node.name });
      removeNodeFiles(settings.home, node.name);
      break;
    }
    sweepNodeFiles(settings.home);
  }

  /** While PostgreSQL is away this fails, and the others then take the node for lost. */
  async leave(): Promise<void> {
    const { name, log } = this.profile;
    this.#hasLeft = true;
    const leaving = Promise.resolve(this.#saving).then(() => removeNode(this.cluster.aside, name, this.cluster.node));
    await within(LEAVE_LIMIT, leaving).catch((error: unknown) => log.couldNot("leave the list of nodes", error));
  }

  /** Whether that node has since done what this one failed at. */
  #disproves(node: NodeState<Vitals>, incident: Sighting): boolean {
    const { finding, subject, last_seen } = incident;
    // This node's own settings are at fault, such as a key that its environment lacks.
    if (SETUP_FINDINGS.includes(finding)) return false;
    if (node.incidents.some((other) => keyOf(other) === keyOf(incident))) return false;
    // As on one node, a main model that works also clears its fallbacks, which are then not called.
    const [main] = node.vitals.providers;
    const isOfChain = finding.startsWith("provider.") && node.vitals.providers.some(({ name }) => name === subject);
    const workedAt = Math.max(node.cleared[subject] ?? 0, (isOfChain && main?.workedAt) || 0);
    return workedAt - (node.clockAhead ?? 0) > last_seen - (this.#clockAhead ?? 0);
  }

  #report(): NodeReport<Vitals> {
    const { settings, monitor, leads } = this.profile;
    const { shared, ...own } = this.own();
    const startedAt = Math.round(performance.timeOrigin);
    const sinceTheStart = (problem: Problem): Sighting => ({
      ...{ ...problem, evidence: settings.mask(problem.evidence) },
      ...{ count: 1, first_seen: startedAt, last_seen: Date.now() },
    });
    return {
      ...{ name: this.cluster.node, host: hostname(), pid: process.pid, leads },
      ...{ version: VERSION, nodeVersion: process.versions.node },
      ...{ at: Date.now(), startedAt, clockAhead: this.#clockAhead },
      ...{ settings: digestOf(settings), ports: portsOf(settings), cleared: monitor.cleared },
      ...{ ...own, incidents: [...monitor.sightings, ...shared.map(sinceTheStart)] },
    };
  }

  async #save(): Promise<void> {
    const { name, log } = this.profile;
    do {
      this.#isOwed = false;
      const began = Date.now();
      try {
        const serverTime = await saveReport(this.cluster.aside, name, this.#report());
        const took = Date.now() - began;
        if (took <= LONGEST_MEASURE) this.#clockAhead = Math.round(began + took / 2 - serverTime);
      } catch (error) {
        return log.couldNot("report on this node", error);
      }
    } while (this.#isOwed && !this.#hasLeft);
  }

  #writeFile(): void {
    const { settings, log } = this.profile;
    try {
      writeNodeFile(settings.home, this.#report());
      this.#isFileFailing = false;
    } catch (error) {
      if (!this.#isFileFailing) log.always("warn", `Some commands will not find this node: ${messageOf(error)}`);
      this.#isFileFailing = true;
    }
  }
}

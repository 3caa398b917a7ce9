import { StorageError, UserError } from "../../base/errors.ts";
import { isAncestor } from "../../base/processes.ts";
import { plural } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import { commandFor, manager, staleness } from "../../health/service/installed.ts";
import { endGateway, signalGateway } from "../../health/service/process.ts";
import { EVERY, type Service } from "../../health/service/types.ts";
import { until } from "../../health/service/until.ts";
import { askForRestart, awaitReturn, type Desk, NoVerdict, TURN_PATIENCE } from "../../health/service/wishes.ts";
import { portsOf } from "../../health/settings-digest.ts";
import { liveHermesGateway } from "../../hermes/process.ts";
import { isOnThisHost, nodesInHome } from "../../home/node-files.ts";
import { runningGateway } from "../../home/owner.ts";
import { DEFAULT_PROFILE, type Home, homeOf } from "../../home/paths.ts";
import { loadSettings } from "../../home/settings.ts";
import { withStore } from "../context.ts";
import { print, remark } from "../output.ts";
import {
  chosenGateways,
  chosenHome,
  chosenNodes,
  chosenServices,
  lastOutput,
  type Running,
  type ServiceOptions,
  servesAll,
} from "./service-context.ts";

const START_PATIENCE = 30 * SECOND;
const HOW_TO_START = "`kerux gateway install` makes a service of it, and `kerux gateway run` runs it in this terminal.";

export async function start(options: ServiceOptions): Promise<void> {
  const home = chosenHome(options);
  const services = chosenServices(home, options);
  if (services.length === 0) throw new UserError(`No service is installed for this gateway. ${HOW_TO_START}`);
  await forEach(services, (service) => startService(home, service));
}

export async function stop(options: ServiceOptions): Promise<void> {
  const home = chosenHome(options);
  const services = chosenServices(home, options);
  const gateways = chosenGateways(home, options);
  const isShared =
    services.some((service) => servesAll(home.root, service)) || gateways.some(({ profiles }) => profiles.length > 1);
  if (options.profile && isShared)
    throw new UserError(
      `Profile "${home.profile}" shares its gateway with others. To stop all: kerux gateway stop --all`,
    );

  const managed: (number | undefined)[] = [];
  await forEach(services, async (service) => {
    const { phase, pid, isEnabled } = await manager.state(service);
    if (phase === "stopped" || phase === "failed") return;
    managed.push(pid);
    await manager.stop(service, { wait: !isOwn(pid) });
    const next = isEnabled ? " It starts again at the next boot or login." : "";
    print(`${isOwn(pid) ? "Stopping" : "Stopped"} ${service.name}.${next}`);
  });
  await forEach(
    gateways.filter(({ pid }) => !managed.includes(pid)),
    async (gateway) => {
      const { pid, node } = gateway;
      const who = node ? `node ${node}` : "the gateway";
      if (isOwn(pid)) return print(`Stopping ${who} (pid ${signalGateway(gateway, "SIGTERM")}).`);
      if ((await endGateway(gateway)) === "stopped") return print(`Stopped ${who} (pid ${pid}).`);
      const then = node ? "Any other node takes over its work." : "Its work resumes at the next start.";
      print(`Killed ${who} (pid ${pid}), which had not stopped after 15 s. ${then}`);
    },
  );
  const elsewhere = chosenNodes(home, options).filter(({ state }) => !isOnThisHost(state));
  if (managed.length + gateways.length === 0 && !process.exitCode)
    print(`No gateway was running${elsewhere.length > 0 ? " on this host" : ""}.`);
  if (elsewhere.length > 0)
    print(`Still running on other hosts, where each must be stopped: ${elsewhere.map(({ node }) => node).join(", ")}.`);
}

export async function restart(options: ServiceOptions): Promise<void> {
  const home = chosenHome(options);
  const services = chosenServices(home, options);
  const gateways = chosenGateways(home, options);
  const nodes = chosenNodes(home, options);
  if (services.length + gateways.length + nodes.length === 0)
    throw new UserError(`No gateway is running. ${HOW_TO_START}`);
  const idle = services.filter((service) => !gateways.some(({ profiles }) => profiles.includes(profileOf(service))));
  await forEach(
    gateways.filter(({ node }) => !node),
    (gateway) => restartGateway(gateway, services),
  );
  await forEach(
    options.all ? [...new Set(nodes.flatMap(({ profiles }) => profiles))] : [home.profile],
    async (name) => {
      const profile = homeOf(home.root, name);
      // Those that serve an earlier profile too have been restarted with it.
      const owed = nodesInHome(profile).filter((each) => nodes.some(({ node }) => node === each.name));
      if (owed.length > 0)
        await restartGently({
          home: profile,
          profiles: [name],
          pid: owed
            .filter(isOnThisHost)
            .map(({ pid }) => pid)
            .find(isOwn),
        });
    },
  );
  await forEach(idle, (service) => startService(home, service));
}

/** For `gateway run --replace`. A service's gateway would only come back, and fail for as long as this one runs. */
export async function makeWay(home: Home, options: ServiceOptions): Promise<void> {
  const here = chosenGateways(home, options);
  const gateways = [
    ...here.filter(({ node }) => !node),
    ...(here.some(({ node }) => node) ? nodeInTheWay(home, options) : []),
  ];
  for (const service of gateways.length > 0 ? chosenServices(home, options) : []) {
    const { pid } = await manager.state(service);
    if (pid && gateways.some((gateway) => gateway.pid === pid))
      throw new UserError(`${service.name} runs that gateway. Stop it first: ${commandFor(service, "stop")}`);
  }
  for (const gateway of gateways) remark(`The gateway with pid ${gateway.pid} was ${await endGateway(gateway)}.`);
}

/** Of this host's nodes, only one is replaced: the oldest that is set to listen where this one will. */
function nodeInTheWay(home: Home, options: ServiceOptions): Running[] {
  const ports = portsOf(loadSettings(home));
  const isAlike = (theirs: number[]): boolean =>
    theirs.join() === ports.join() || theirs.some((port) => port > 0 && ports.includes(port));
  const alike = chosenNodes(home, options).filter(({ state }) => isOnThisHost(state) && isAlike(state.ports));
  if (alike.length === 0) remark("No node on this host has this one's ports, so it joins them and replaces none.");
  return alike.slice(0, 1);
}

/** One gateway's failure does not keep the others from their turn. */
async function forEach<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
  for (const item of items) {
    try {
      await work(item);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      remark(`kerux: ${error.message}`);
      process.exitCode = 1;
    }
  }
}

/** Whether that gateway runs this command, which would then wait for its own end. */
function isOwn(pid: number | undefined): boolean {
  return pid !== undefined && isAncestor(pid);
}

function profileOf({ serves }: Service): string {
  return serves === EVERY ? DEFAULT_PROFILE : serves;
}

async function startService({ root }: Home, service: Service): Promise<void> {
  const home = homeOf(root, profileOf(service));
  const { phase, pid } = await manager.state(service);
  if (phase === "running") return print(`${service.name} is already running (pid ${pid}).`);
  const gateways = (): Running[] => chosenGateways(home, { all: service.serves === EVERY });
  const before = gateways();
  // A node joins the others.
  const [other] = before.filter((each) => each.pid !== pid && !each.node);
  const isNew = ({ node }: Running): boolean => !node || before.every((each) => each.node !== node);
  const hermes = liveHermesGateway(home);
  const obstacle =
    staleness(service) ??
    (hermes && `A Hermes gateway (pid ${hermes}) is in the way. Stop it: hermes -p ${home.profile} gateway stop`) ??
    (other && `A gateway that was started by hand (pid ${other.pid}) is in the way: ${commandFor(service, "stop")}`);
  if (obstacle) throw new UserError(obstacle);
  try {
    await manager.start(service);
    // launchd does not wait for the gateway to be ready.
    if (!(await until(START_PATIENCE, () => gateways().some(isNew))))
      throw new UserError("It is not serving after 30 s.");
  } catch (cause) {
    if (!(cause instanceof UserError)) throw cause;
    const lines = [`${service.name} did not start. ${cause.message}`, ...(await lastOutput(service, 10))];
    throw new UserError(lines.join("\n"), { cause });
  }
  print(`Started ${service.name}.`);
}

async function restartGateway(gateway: Running, services: readonly Service[]): Promise<void> {
  const { home, pid, profiles } = gateway;
  try {
    await restartGently(gateway);
  } catch (error) {
    if (error instanceof StorageError) return restartBySignal(gateway, error);
    const service = services.find((each) => profiles.includes(profileOf(each)));
    if (!(error instanceof NoVerdict) || !service || isOwn(pid) || (await manager.state(service)).pid !== pid)
      throw error;
    remark(`The gateway does not answer, so ${service.name} is stopped and started.`);
    await manager.stop(service, { wait: true });
    await startService(home, service);
  }
}

function restartGently(gateway: Running): Promise<void> {
  const { home, pid } = gateway;
  return withStore(home, async (store) => {
    if (!store) throw new StorageError(`${home.database} is gone.`);
    const desk: Desk = { home, db: store.read, write: (work) => store.write(work) };
    const turnId = process.env.KERUX_TURN || undefined;
    const wish = await askForRestart(desk, { turnId, isAgent: !!turnId || isOwn(pid) });
    if (wish.state === "done" && turnId) return print("The gateway has restarted. A turn restarts it only once.");
    if (wish.after || isOwn(pid))
      return print("The gateway restarts once this turn has ended and its reply is sent. Do not wait for it.");
    if (wish.nodes) {
      remark(`Restarting ${plural(wish.nodes, "node")}, one at a time. Each waits up to a minute for its own turns.`);
      await awaitReturn(desk, wish);
      return print(`Restarted ${plural(wish.nodes, "node")} of ${home.profile}. \`kerux status\` lists them.`);
    }
    if (wish.others) remark(`Waiting for ${plural(wish.others, "running turn")}, for about a minute at most.`);
    await awaitReturn(desk, wish);
    printRestarted(gateway);
  });
}

/** A signal gets no answer, so a refusal shows only as a gateway that stays. */
async function restartBySignal(gateway: Running, why: StorageError): Promise<void> {
  const { home, pid } = gateway;
  signalGateway(gateway, "SIGUSR1");
  remark(`Sent SIGUSR1 to pid ${pid}, since the ledger cannot be written: ${why.message}`);
  if (isOwn(pid)) return;
  if (!(await until(TURN_PATIENCE + START_PATIENCE, () => (runningGateway(home)?.pid ?? pid) !== pid)))
    throw new UserError(
      "The gateway has not restarted. `kerux logs` shows a refusal, and `kerux gateway stop` ends it.",
    );
  printRestarted(gateway);
}

function printRestarted({ home, profiles }: Running): void {
  print(`Restarted the gateway of ${profiles.join(", ")} (pid ${runningGateway(home)?.pid}).`);
}

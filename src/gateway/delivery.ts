import { Fault } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Outlet, SplitContext } from "../channels/outlet.ts";
import { OUTLETS } from "../channels/outlets.ts";
import { findCallback } from "../channels/webhook/route-targets.ts";
import type { Monitor } from "../ledger/monitor.ts";
import type { SendPart } from "../ledger/sender.ts";
import type { Cluster, Delivery, Target } from "../ledger/types.ts";
import type { Setup } from "./setup.ts";

const TOKEN_FINDINGS = ["telegram.token_invalid", "github.token_invalid"];
export const DELIVERY_FINDINGS: readonly string[] = ["delivery.", ...TOKEN_FINDINGS];

function outletOf({ channel }: Target): Outlet {
  const outlet = OUTLETS.get(channel);
  if (!outlet) throw new Fault("permanent", `This version of Kerux cannot send to ${channel}.`);
  return outlet;
}

export function toDeliveries(
  reply: string,
  targets: readonly Target[],
  turnId: string,
  context: SplitContext,
): Promise<Delivery[]> {
  return Promise.all(
    targets.map(async (target) => {
      // It is parked when its turn to be sent comes, and so has an outcome of its own like any other.
      if (target.problem) return { target, lane: `unusable:${turnId}`, bodies: [null] };
      const outlet = outletOf(target);
      const lane = outlet.lane(target.address, turnId, context.turn?.conversation);
      return { target, lane, bodies: await outlet.split(reply, context) };
    }),
  );
}

/** Looked up at each try, so that the ledger never holds it and a changed secret counts at once. */
function secretFor({ address }: Target, signer: NonNullable<Target["signer"]>, setup: Setup): string | undefined {
  const route = setup.sibling(signer.owner)?.routes.get(signer.route);
  if (route?.state !== "open")
    throw new Fault("operator", `The callback cannot be signed, because the route "${signer.route}" is gone or shut.`);
  const entry = findCallback(route.targets, signer.entry, address.url ?? "");
  if (!entry)
    throw new Fault("permanent", "The route no longer has this callback. A retry uses its targets as they are now.");
  return entry.secret;
}

/** Sends a part through its channel, and keeps that channel's incident true. */
export function createSend(setup: Setup, monitor: Monitor, log: Log, cluster: Cluster | undefined): SendPart {
  return async (target, body, { part: { turn_id: turnId, target_index, part }, signal, requireClaim }) => {
    const partId = `${turnId}.${target_index}.${part}`;
    const { settings } = setup;
    const scope = { findings: DELIVERY_FINDINGS, subject: target.channel };
    try {
      if (target.problem) throw new Fault("permanent", target.problem);
      const secret = target.signer && secretFor(target, target.signer, setup);
      await outletOf(target).send(target.address, body, {
        ...{ settings, log, turnId, partId, secret, signal, requireClaim },
        cluster,
      });
      monitor.reconcile({ ...scope, findings: TOKEN_FINDINGS });
    } catch (error) {
      if (!(error instanceof Fault) || signal.aborted) throw error;
      const fault = new Fault(error.kind, settings.mask(error.message), error);
      const problem = {
        finding: fault.finding ?? "delivery.failing",
        subject: target.channel,
        evidence: fault.message,
      };
      if (fault.kind !== "permanent") monitor.replace(scope, problem, { turn: turnId });
      throw fault;
    }
  };
}

import { join } from "node:path";
import { readText } from "../../base/files.ts";
import { parseJsonObject } from "../../base/json.ts";
import { asMapping, valueAt } from "../../base/records.ts";
import { MINUTE } from "../../base/time.ts";
import { setupOf } from "../../channels/photon/project.ts";
import { judge, readHealth } from "../../channels/photon/record.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { ledgerName } from "../../home/ledger-review.ts";
import { readLedger } from "../../store/open.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { ago, isTraffic, linesFor, quote } from "../evidence/quote.ts";
import { gatewayCommand } from "../repairs/in-use.ts";
import { restartRepair } from "../repairs/service.ts";
import type { Check, Observation } from "../types.ts";

const DEGRADED = /upstream stream degraded|UPSTREAM_STREAM_DEGRADED/i;
const CRASHED = /sidecar exited unexpectedly|SIDECAR_(CRASHED|FAILED)/;
const WORKING =
  /\[photon\] ((re)?connected|Sending response)|photon (re)?connected|stream (recovered|healthy)|^(inbound message|response ready): platform=photon/i;
/** Retries are at most five minutes apart. */
const NO_RETRY_FOR = 30 * MINUTE;

export const photon: Check = {
  name: "Photon",
  ids: [
    "photon.degraded",
    "photon.silent",
    "photon.sidecar_crashed",
    "photon.stream_down",
    "photon.credentials_invalid",
    "photon.gap",
  ],
  async run(profile) {
    // What Hermes logged before Kerux took over says nothing of the stream now.
    if (profile.kerux()) return servedByKerux(profile);
    const log = await profile.log();
    const lines = linesFor("photon", log).filter(({ message, logger }) => /photon/i.test(logger + message));
    const sinceWorking = lines
      .slice(lines.findLastIndex(({ message }) => WORKING.test(message)) + 1)
      .filter((line) => !isTraffic(line));
    const degraded = sinceWorking.findLast(({ message }) => DEGRADED.test(message));
    const crashed = sinceWorking.findLast(({ message }) => CRASHED.test(message));
    const restart = `\`${await gatewayCommand(profile, "restart")}\``;

    const found: Observation[] = [];
    if (degraded)
      found.push({
        id: "photon.degraded",
        subject: "photon",
        evidence: [quote(degraded)],
        remedy: `If it does not recover in a few minutes, run ${restart}.`,
      });
    if (crashed)
      found.push({
        id: "photon.sidecar_crashed",
        subject: "photon",
        evidence: [quote(crashed)],
        remedy: `Run ${restart}.`,
      });

    const lastTry = sinceWorking.at(-1)?.time ?? 0;
    const wentOn = degraded && (log.at(-1)?.time ?? 0) - lastTry > NO_RETRY_FOR;
    const evidence = wentOn
      ? [quote(degraded), `The log has gone on, and its last Photon line is from ${ago(lastTry)}`]
      : await stuckRetrying(profile);
    if (evidence.length === 0) return found;
    const unit = await profile.knownUnit();
    const repair = unit && restartRepair(unit);
    return [
      ...found,
      {
        id: "photon.silent",
        subject: "photon",
        evidence,
        remedy: `Only a restart of the whole gateway brings it back: ${restart}.`,
        repair,
      },
    ];
  },
};

async function servedByKerux(profile: ProfileEvidence): Promise<Observation[]> {
  const stored = await readLedger(ledgerOf(profile.home), (db) => readHealth(db, profile.name));
  const { finding, reason = "" } = judge(setupOf(profile.settings()), profile.kerux(), stored);
  const found: Observation[] = finding ? [{ id: finding, subject: "photon", evidence: [reason] }] : [];
  const gapAt = stored?.value.gapAt ?? 0;
  const evidence = [`${ledgerName(profile.home)}: Photon refused the stored position ${ago(gapAt)}`];
  return gapAt >= profile.since ? [...found, { id: "photon.gap", subject: "photon", evidence }] : found;
}

async function stuckRetrying(profile: ProfileEvidence): Promise<string[]> {
  const file = join(profile.home.dir, "gateway_state.json");
  const { state, updated_at } = asMapping(
    valueAt(parseJsonObject(readText(file, { lenient: true }) ?? ""), ["platforms", "photon"]),
  );
  const since = Date.parse(String(updated_at));
  // The file keeps entries of platforms that were removed long ago.
  const isStuck = state === "retrying" && since >= profile.since && Date.now() - since > 10 * MINUTE;
  return isStuck && (await profile.isHermesServing())
    ? [`${file}: photon has been "retrying" with no attempt since ${ago(since)}`]
    : [];
}

import { createHash } from "node:crypto";
import { CATALOGUE } from "../../base/findings.ts";
import { expandTilde } from "../../home/paths.ts";
import { type Aim, createAim } from "../aim.ts";
import { examine } from "../examine.ts";
import { fix } from "../fix.ts";
import { foldedUnder, notChecked, passed, verdict } from "../summary.ts";
import type { Finding, Scope } from "../types.ts";
import type { Examination, FindingKey, Offer, Outcome, Proposal, Request } from "./protocol.ts";

const MOST_FINDINGS = 200;
const GONE = "This fault no longer shows, so there is nothing to repair.";
const CHANGED = "Not repaired, because the repair is no longer the one that was shown. Review it again.";

type OnProgress = (label: string) => void;

export async function perform(request: Request, onProgress: OnProgress): Promise<Examination | Proposal | Outcome> {
  const { root, deep } = request;
  const scope = { root, deep, offline: false };
  if (request.job === "examine") return examineAll({ ...scope, wants: () => true }, onProgress);
  const { finding } = request;
  const narrow: Scope = { ...scope, profile: finding.profile, wants: (id) => id === finding.id };
  const seal = request.job === "repair" ? request.seal : undefined;
  const { offer, outcome } = await fixOne(narrow, finding, seal, onProgress);
  if (seal) return offer && offer.seal !== seal ? { ...outcome, note: CHANGED } : outcome;
  return offer ? { offer } : { refusal: outcome.note };
}

function aimAt(root: string): Aim {
  return createAim(root, { namesHome: root !== expandTilde("~/.kerux") });
}

async function examineAll(scope: Scope, onProgress: OnProgress): Promise<Examination> {
  const report = await examine(scope, { onProgress });
  const aim = aimAt(scope.root);
  const all = report.findings.filter((finding) => !finding.foldedUnder);
  const findings = all.slice(0, MOST_FINDINGS).map((finding) => {
    const { id, subject, profile, severity, title, evidence } = finding;
    const related = foldedUnder(finding, report).map(({ id, title, evidence }) => ({ id, title, evidence }));
    return {
      ...{ id, subject, profile, severity, title, evidence, related },
      ...{
        cause: CATALOGUE[id].cause,
        remedy: aim(finding.remedy, profile),
        repair: finding.repair && { files: finding.repair.files },
      },
    };
  });
  const more = all.length - findings.length;
  return { findings, more, notChecked: notChecked(report), verdict: verdict(report), passed: passed(report) };
}

/** `doctor --fix`, with a yes only for the repair that has this seal. Without a seal it changes nothing. */
async function fixOne(
  scope: Scope,
  key: FindingKey,
  seal: string | undefined,
  onProgress: OnProgress,
): Promise<{ offer: Offer | undefined; outcome: Outcome }> {
  const isMeant = ({ subject, profile }: Finding): boolean => subject === key.subject && profile === key.profile;
  let offer: Offer | undefined;
  const { findings, skipped, backups } = await fix(scope, {
    ...{ restart: true, dryRun: !seal, asks: false, onProgress },
    async confirm(finding, summary, diff) {
      if (!isMeant(finding) || !finding.repair) return false;
      const shown = { summary, diff, files: finding.repair.files, restarts: finding.repair.kind === "restart" };
      offer = { ...shown, seal: createHash("sha256").update(JSON.stringify(shown)).digest("hex") };
      return offer.seal === seal;
    },
  });
  const found = findings.find(isMeant);
  const absent = skipped[0] ? `The fault could not be checked again: ${skipped[0].reason}` : GONE;
  const note = found ? (found.repairNote ?? "Kerux has no repair for this.") : absent;
  return { offer, outcome: { fixed: found?.fixed ?? false, note: aimAt(scope.root)(note), backups } };
}

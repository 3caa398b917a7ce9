import { asMapping } from "../../base/records.ts";
import { plural } from "../../base/text.ts";
import { HOUR, MINUTE, SECOND } from "../../base/time.ts";
import { RECEPTION_CURSOR } from "../../channels/telegram/reception.ts";
import { botOf, optionsOf, proxyVariables, tokenOf } from "../../channels/telegram/settings.ts";
import type { LogLine } from "../../hermes/log.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { ledgerName } from "../../home/ledger-review.ts";
import { readCursor } from "../../ledger/cursors.ts";
import { readLedger } from "../../store/open.ts";
import { probe } from "../evidence/probe.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { ago, isTraffic, linesFor, quote } from "../evidence/quote.ts";
import { gatewayCommand } from "../repairs/in-use.ts";
import { restartRepair } from "../repairs/service.ts";
import type { Check, InstallCheck, Observation } from "../types.ts";

const CONFLICT = /terminated by other getUpdates|polling conflict/i;
const WORKING =
  /Connected to Telegram|telegram (re)?connected|polling resumed|^(inbound message|response ready): platform=telegram/;
const WEDGED = /queued but not consumed|appears wedged/;
const CONFLICTS_THAT_COUNT = 3;
const QUIET = 30 * MINUTE;
const KERUX_QUIET = 10 * MINUTE;

/** A profile that only sends takes nothing from another. */
function receivingToken(profile: ProfileEvidence): string | undefined {
  const settings = profile.settings();
  return optionsOf(settings).receive ? tokenOf(settings) : undefined;
}

/** When Kerux last knew that it was receiving, or 0. */
async function lastReception({ home, name }: ProfileEvidence): Promise<number> {
  return (await readLedger(ledgerOf(home), (db) => readCursor(db, name, RECEPTION_CURSOR)))?.updatedAt ?? 0;
}

/** The last line that matches, unless Telegram has worked since. */
function unresolved(log: readonly LogLine[], pattern: RegExp): LogLine | undefined {
  const last = linesFor("telegram", log).findLast(
    (line) => (pattern.test(line.message) && !isTraffic(line)) || WORKING.test(line.message),
  );
  return last && !WORKING.test(last.message) ? last : undefined;
}

export const telegramConflict: Check = {
  name: "Telegram polling",
  ids: ["telegram.conflict"],
  async run(profile) {
    const log = await profile.log();
    const lines = log.filter(
      (line) => CONFLICT.test(line.message) && !isTraffic(line) && !line.message.includes("webhook is active"),
    );
    // One conflict can fill several lines.
    const conflicts = lines.filter((line, at) => line.time - (lines[at - 1]?.time ?? 0) > 2 * SECOND);
    const last = conflicts.at(-1);
    const streak = conflicts.filter(({ time }) => last && last.time - time < HOUR);
    // "Polling resumed" follows every retry, so only the conflicts' ending shows that it is over.
    const isOver =
      last &&
      Date.now() - last.time > 5 * MINUTE &&
      !unresolved(log, /terminated by other|polling conflict|could not recover/i);
    if (!last || streak.length < CONFLICTS_THAT_COUNT || isOver) return [];
    // Kerux has taken over since, and keeps its own incident.
    if ((await lastReception(profile)) > last.time) return [];
    return [
      {
        id: "telegram.conflict",
        subject: "telegram",
        evidence: [`${plural(streak.length, "conflict")} within an hour, the last ${ago(last.time)}`, quote(last)],
      },
    ];
  },
};

export const telegramApi: Check = {
  name: "Telegram bot",
  ids: ["telegram.token_invalid", "telegram.webhook_left", "telegram.polling_stalled"],
  async run(profile, skip) {
    const settings = profile.settings();
    if (!tokenOf(settings)) return [];
    const { sourceOf } = settings;
    // Never getUpdates, which would itself end the gateway's poll with a conflict.
    const ask = (method: string): ReturnType<typeof probe> =>
      probe(`${botOf(settings)}/${method}`, proxyVariables(settings));
    const invalid = (evidence: string): Observation[] => [
      {
        id: "telegram.token_invalid",
        subject: "telegram",
        evidence: [evidence, `TELEGRAM_BOT_TOKEN comes from ${sourceOf(["platforms", "telegram", "token"])}`],
      },
    ];
    const rejected = async (): Promise<Observation[]> => {
      const line = unresolved(await profile.log(), /was rejected by the server/);
      return line ? invalid(quote(line)) : [];
    };
    if (profile.scope.offline) {
      skip("the Bot API was not asked, because --offline was given");
      return rejected();
    }
    const [me, webhook] = await Promise.all([ask("getMe"), ask("getWebhookInfo")]);
    if (me.kind === "answered" && (me.status === 401 || me.status === 404))
      return invalid(`getMe answered HTTP ${me.status}`);
    if (webhook.kind !== "answered" || webhook.status !== 200) {
      skip(`the Bot API could not be asked: ${webhook.kind === "answered" ? `HTTP ${webhook.status}` : webhook.why}`);
      return me.kind === "answered" ? [] : rejected();
    }

    const { url, pending_update_count } = asMapping(webhook.json?.result);
    const found: Observation[] = [];
    if (url && !optionsOf(settings).webhook_url && profile.usedByHermes()) {
      // Its path is often a secret.
      const host = URL.canParse(String(url)) ? new URL(String(url)).host : "another address";
      found.push({
        id: "telegram.webhook_left",
        subject: "telegram",
        evidence: [`getWebhookInfo shows a webhook to ${host}, and this profile polls`],
      });
    }
    const stalled = profile.kerux() ? stalledKerux : stalledHermes;
    return Number(pending_update_count) > 0
      ? [...found, ...(await stalled(profile, Number(pending_update_count)))]
      : found;
  },
};

/** The gateway reports its own faults, unless it is frozen. */
async function stalledKerux(profile: ProfileEvidence, pending: number): Promise<Observation[]> {
  const last = await lastReception(profile);
  const quietSince = Math.max(last, Date.parse(profile.kerux()?.started_at ?? "") || 0);
  if (!receivingToken(profile) || !last || Date.now() - quietSince < KERUX_QUIET) return [];
  const evidence = [
    `getWebhookInfo shows ${pending} pending updates`,
    `${ledgerName(profile.home)}: receiving last worked ${ago(last)}`,
  ];
  const remedy = "Restart the gateway. It then answers the waiting messages.";
  return [{ id: "telegram.polling_stalled", subject: "telegram", evidence, remedy }];
}

async function stalledHermes(profile: ProfileEvidence, pending: number): Promise<Observation[]> {
  if (!(await profile.isHermesServing())) return [];
  const log = await profile.log();
  const wedge = unresolved(log, WEDGED);
  // Other lines prove nothing: housekeeping and other platforms go on while polling is dead.
  const last = linesFor("telegram", log).findLast(({ message }) => WORKING.test(message));
  if (!wedge && last && Date.now() - last.time < QUIET) return [];
  const unit = await profile.knownUnit();
  return [
    {
      id: "telegram.polling_stalled",
      subject: "telegram",
      evidence: [
        `getWebhookInfo shows ${pending} pending updates`,
        wedge
          ? quote(wedge)
          : `The last sign of Telegram in the log is from ${last ? ago(last.time) : "over a day ago"}`,
      ],
      remedy: `Run \`${await gatewayCommand(profile, "restart")}\`. Hermes discards the waiting messages when it starts, so read them in Telegram first.`,
      repair: unit && restartRepair(unit),
    },
  ];
}

export const tokensAreOwn: InstallCheck = {
  name: "bot tokens across profiles",
  ids: ["telegram.shared_token"],
  run({ readable }) {
    const tokens = new Set(readable.flatMap((profile) => receivingToken(profile) ?? []));
    return [...tokens].flatMap((token): Observation[] => {
      const users = readable.filter((profile) => receivingToken(profile) === token).map(({ name }) => name);
      return users.length > 1
        ? [
            {
              id: "telegram.shared_token",
              subject: users.join(", "),
              evidence: [`The profiles ${users.join(" and ")} have the same TELEGRAM_BOT_TOKEN`],
            },
          ]
        : [];
    });
  },
};

import { renameSync } from "node:fs";
import { createTask } from "../../src/kanban/create.ts";
import { subscribe } from "../../src/kanban/subscriptions.ts";
import { Api, withApi } from "../api/support.js";
import { BARE, job, stored } from "../cron/support.js";
import { dm, PROJECT_ID, PROJECT_SECRET } from "../support/photon.js";
import { LIVE } from "../support/photon-world.js";
import { addEnv } from "../support/telegram-world.js";

/*
 * What the sweep needs to know of each way in. Each takes the stand-ins, writes its settings, and gives:
 *
 * receiving(gateway)       optional, resolves once it takes messages.
 * send(errand, gateway)    hands the message over. The gateway may die meanwhile.
 * isAcknowledged(errand)   whether the sender has been told that it need not keep the message.
 * repeat(errand, gateway)  optional, the sender hands it over again, which must do no harm.
 * received(errand)         the texts that have reached its chat.
 * isPolled                 optional, its messages come by Telegram's getUpdates.
 * repeats                  how many parts may arrive twice.
 * isClosed(errand)         optional, whether its own records show that it has ended well.
 * lastCall(reply)          optional, the call by which the model hands in its reply.
 */

/** Undefined when the connection broke. */
const unlessBroken = (call) =>
  call.catch((error) => {
    if (!(error instanceof TypeError)) throw error;
  });

const toTelegram = (telegram) => ({
  repeats: 1,
  received: ({ chat }) => telegram.messages.items.filter(({ chat_id }) => +chat_id === chat).map(({ text }) => text),
});

function webhook({ configure, telegram }) {
  configure({ route: { toolsets: ["terminal", "file"], deliver_extra: { chat_id: "{chat}" } } });
  const send = async (errand, gateway) => {
    const { id, chat, payload } = errand;
    errand.status = (await unlessBroken(gateway.post("r", { chat, message: payload }, { id })))?.status;
  };
  return { ...toTelegram(telegram), send, repeat: send, isAcknowledged: ({ status }) => status < 300 };
}

function telegram({ configure, telegram }) {
  configure({ platforms: { telegram: { extra: { allow_from: ["*"] } } } });
  let earlierPolls = 0;
  return {
    ...toTelegram(telegram),
    isPolled: true,
    receiving: () => telegram.polls.until((polls) => polls.slice(earlierPolls).some(({ timeout }) => timeout > 0)),
    send(errand) {
      errand.update = telegram.push({ message: telegram.compose(errand.payload, { from: errand.chat }) });
    },
    // Telegram repeats by itself what no poll has confirmed.
    isAcknowledged({ update }) {
      earlierPolls = telegram.polls.items.length;
      return !telegram.pending.includes(update);
    },
  };
}

function photon({ configure, home, photon }) {
  configure();
  addEnv(home, `PHOTON_PROJECT_ID=${PROJECT_ID}\nPHOTON_PROJECT_SECRET=${PROJECT_SECRET}\nPHOTON_ALLOWED_USERS=*`);
  const phoneOf = ({ chat }) => `+1555010${chat}`;
  return {
    repeats: 0,
    receiving: (gateway) => gateway.logged(LIVE),
    send: (errand) => photon.receive(errand.payload, { from: phoneOf(errand) }),
    // The cursor is the gateway's own. If it has passed the message, no catch-up brings it, and no reply comes.
    isAcknowledged: () => false,
    received: (errand) =>
      photon.messages.items.filter(({ chat }) => chat === dm(phoneOf(errand))).map(({ text }) => text),
  };
}

function api({ configure }) {
  configure(withApi());
  let current;
  const send = async (errand) => {
    const answer = await unlessBroken(
      current.post("/v1/runs", { input: errand.payload }, { "idempotency-key": errand.id }),
    );
    // The id that was given first must go on working.
    errand.run ??= answer?.body.run_id;
  };
  return {
    ...{ repeats: 0, send, repeat: send, isAcknowledged: ({ run }) => !!run },
    receiving(gateway) {
      current = new Api(gateway);
    },
    async received({ run }) {
      const answer = run && (await unlessBroken(current.get(`/v1/runs/${run}`)));
      return answer?.body.output ? [answer.body.output] : [];
    },
  };
}

function schedule({ configure, home, telegram }) {
  configure(BARE);
  const { received, repeats } = toTelegram(telegram);
  return {
    repeats,
    received,
    send({ id, chat, payload }) {
      // In one step, so that the scheduler never reads half of it.
      home.write("cron/new.json", { jobs: [job(id, { prompt: payload, deliver: `telegram:${chat}` })] });
      renameSync(home.path("cron/new.json"), home.path("cron/jobs.json"));
    },
    isAcknowledged: ({ id }) => Date.parse(stored(home, id).next_run_at) > Date.now(),
    isClosed: ({ id }) => stored(home, id).last_status === "ok",
  };
}

/** Its worker's last call completes the task, and the summary goes to a chat that has subscribed. */
function task({ configure, board, telegram }) {
  configure();
  return {
    ...toTelegram(telegram),
    lastCall: (summary) => ({ name: "kanban_complete", args: { summary } }),
    async send(errand) {
      const wanted = { title: errand.id, body: errand.payload, assignee: "default", parents: [], skills: [] };
      errand.task = await board.store.write(async (tx) => {
        const { task } = await createTask(tx, { slug: "default" }, { ...wanted, workspace_kind: "scratch" });
        await subscribe(tx, task, "default", { channel: "telegram", address: { chat_id: String(errand.chat) } });
        return task.id;
      });
    },
    isAcknowledged: async ({ task }) => (await board.read(task)).status !== "ready",
    isClosed: async ({ task }) => (await board.runs(task)).map(({ outcome }) => outcome).join() === "completed",
  };
}

export const WAYS = { webhook, telegram, photon, api, schedule, task };

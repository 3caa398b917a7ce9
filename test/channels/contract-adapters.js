import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { OWNER, PROJECT_ID, refusal } from "../support/photon.js";
import { LIVE } from "../support/photon-world.js";
import { freePort } from "../support/ports.js";
import { USER } from "../support/telegram.js";

/*
 * What the contract needs to know of each inlet. An adapter takes the stand-ins and gives:
 *
 * variables()        .env as it should now be.
 * config             its part of config.yaml.
 * secrets()          all that must not be logged, old ones included.
 * receiving(gateway) resolves once the inlet takes messages.
 * send(text)         the user writes in their one conversation. Gives the message.
 * sendAsStranger(text)
 * repeat(message)    the platform hands the same message over again.
 * withheld(message)  whether the gateway, once it has been handed the message, has left it unacknowledged.
 * retry(message)     what the sender does about that, where the platform does not keep it.
 * replies(count)     all the replies so far, once there are that many.
 * breakDown()        begins a fault that is not the settings', and gives what ends it.
 * changeSecret()     from now on, only a new secret works.
 */

const repliesOf = (platform) => async (count) => {
  await platform.messages.nth(count);
  return platform.messages.items.map(({ text }) => text);
};

function telegram({ telegram }) {
  const tokens = [telegram.token];
  const write = (text, options) => telegram.push({ message: telegram.compose(text, options) });
  return {
    variables: () => ({ TELEGRAM_BOT_TOKEN: telegram.token, TELEGRAM_ALLOWED_USERS: USER }),
    config: { platforms: { telegram: { extra: { base_url: telegram.baseUrl } } } },
    secrets: () => tokens.map((token) => token.split(":")[1]),
    receiving: () => telegram.polls.until((polls) => polls.some(({ path }) => path.includes(telegram.token))),
    send: (text) => write(text),
    sendAsStranger: (text) => write(text, { from: 666 }),
    async repeat(update) {
      await telegram.drained();
      telegram.push(update);
    },
    async withheld(update) {
      await telegram.polls.nth(telegram.polls.items.length + 2);
      return telegram.pending.includes(update);
    },
    replies: repliesOf(telegram),
    breakDown() {
      telegram.interceptPoll = () => ({ status: 502, description: `No server for ${telegram.token}` });
      return () => Object.assign(telegram, { interceptPoll: () => undefined });
    },
    changeSecret() {
      telegram.token = `${telegram.token.split(":")[0]}:${randomUUID()}`;
      tokens.push(telegram.token);
    },
  };
}

function photon({ photon }) {
  const secrets = [photon.secret];
  return {
    variables: () => ({
      PHOTON_PROJECT_ID: PROJECT_ID,
      PHOTON_PROJECT_SECRET: photon.secret,
      PHOTON_ALLOWED_USERS: OWNER,
    }),
    config: {},
    secrets: () => [...secrets, ...photon.tokens.items],
    receiving: (gateway) => gateway.logged(LIVE),
    send: (text) => ({ text, guid: photon.receive(text).guid, sequence: photon.head }),
    sendAsStranger: (text) => photon.receive(text, { from: "+15550100666" }),
    repeat: ({ text, guid }) => photon.receive(text, { guid }),
    async withheld({ sequence }) {
      const from = photon.calls.items.length;
      const next = await photon.calls.until((calls) =>
        calls.slice(from).find(({ method }) => method === "CatchUpEvents"),
      );
      return next.afterSequence < sequence;
    },
    replies: repliesOf(photon),
    breakDown() {
      photon.intercept = ({ token }) => refusal("UNAVAILABLE", "serviceUnavailable", `No server for ${token}`);
      return () => Object.assign(photon, { intercept: () => undefined });
    },
    changeSecret() {
      photon.secret = randomUUID();
      secrets.push(photon.secret);
      photon.revokeTokens();
    },
  };
}

async function api_server() {
  const port = await freePort();
  const keys = [randomUUID()];
  const runs = new Set();
  const call = (path, { key = keys.at(-1), headers, ...init } = {}) =>
    fetch(`http://127.0.0.1:${port}/v1/${path}`, {
      ...init,
      headers: { authorization: `Bearer ${key}`, connection: "close", ...headers },
    });
  const post = async ({ text, id, key }) => {
    const body = JSON.stringify({ input: text, session_id: "contract" });
    const response = await call("runs", { key, method: "POST", body, headers: { "idempotency-key": id } });
    const { run_id } = await response.json();
    if (run_id) runs.add(run_id);
    return { text, id, status: response.status };
  };
  const outputOf = async (run) => {
    await (await call(`runs/${run}/events`)).text();
    return (await (await call(`runs/${run}`)).json()).output;
  };
  return {
    variables: () => ({ API_SERVER_KEY: keys.at(-1), API_SERVER_PORT: port }),
    config: {},
    secrets: () => keys,
    receiving: (gateway) => gateway.banner.includes(`${port}/v1`) || gateway.logged(/Channel started.*api_server/),
    send: (text) => post({ text, id: randomUUID() }),
    // Someone who has kept an old key.
    sendAsStranger: (text) => post({ text, id: randomUUID(), key: keys.at(-2) ?? randomUUID() }),
    repeat: post,
    withheld: ({ status }) => status >= 500,
    retry: post,
    replies: () => Promise.all(Array.from(runs, outputOf)),
    async breakDown() {
      const squatter = createServer().listen(port, "127.0.0.1");
      await once(squatter, "listening");
      return () => squatter.close();
    },
    changeSecret: () => keys.push(randomUUID()),
  };
}

export const ADAPTERS = { telegram, photon, api_server };

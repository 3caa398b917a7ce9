import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { type AddressInfo, connect, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { messageOf } from "../../../base/errors.ts";
import { type Env, proxiesFor } from "../../../base/fetch.ts";
import { answerWith } from "../../../base/lookup.ts";
import { isHttpUrl } from "../../../base/network.ts";
import type { Vet } from "../types.ts";

/** The proxy answers this itself, which shows that a browser can reach it. */
export const PROBE_URL = "http://kerux.invalid/";

/** Whatever its flags, Chromium tells these of the forms and passwords that it sees. */
const CALLS_HOME = /^https:\/\/(content-autofill|passwordsleakcheck-pa)\.googleapis\.com[:/]/;

export interface Proxy {
  server: string;
  close(): void;
}

/** The browser learns only that a connection failed, so the reason goes this way. */
export type Report = (url: URL, problem: string, refused: boolean) => void;

/**
 * A proxy on loopback that connects only to addresses which it has just vetted. Every request of a browser behind it
 * passes here, whether a redirect, a script's or a WebSocket, and no second DNS answer can lead elsewhere.
 */
export async function startProxy(vet: Vet, env: Env, report: Report): Promise<Proxy> {
  const sockets = new Set<Duplex>();
  const server = http.createServer({ requestTimeout: 0, maxHeaderSize: 1 << 20 });

  /** Runs `go` if the guard allows it. Any failure drops the browser's connection. */
  async function pass(written: string, client: Duplex, go: (url: URL, addresses: string[]) => Promise<void>) {
    if (!isHttpUrl(written) || CALLS_HOME.test(written)) return void client.destroy();
    const url = new URL(written);
    const verdict = await vet(written);
    try {
      if (!("problem" in verdict)) return client.destroyed ? undefined : await go(url, verdict.addresses);
      report(url, verdict.problem, verdict.refused);
    } catch (error) {
      if (!client.destroyed) report(url, `${url.host} could not be reached: ${messageOf(error)}`, false);
    }
    client.destroy();
  }

  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  server.on("request", (request, response) => {
    if (request.url?.startsWith(PROBE_URL)) return void response.end();
    void pass(request.url ?? "", request.socket, async (url, addresses) => {
      const { "proxy-connection": _, ...headers } = request.headers;
      const options = { method: request.method, headers, agent: false, maxHeaderSize: 1 << 20 };
      const upstream = upstreamFor(env, url);
      const outgoing = upstream
        ? askUpstream(upstream, { ...options, path: url.href })
        : http.request(url, { ...options, lookup: answerWith(addresses) });
      response.once("close", () => outgoing.destroy());
      request.pipe(outgoing.on("error", () => response.headersSent && response.destroy()));
      const [reply] = (await once(outgoing, "response")) as [http.IncomingMessage];
      pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.rawHeaders), bothAreClosed);
    });
  });
  server.on("connect", (request, client: Duplex, head) => {
    client.on("error", bothAreClosed);
    void pass(`https://${request.url}`, client, async (url, addresses) => {
      const far = await tunnel(url, addresses, upstreamFor(env, url));
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      far.write(head);
      pipeline(client, far, client, bothAreClosed);
    });
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** A broken connection is passed on by closing the other side, and the browser reports it as any other. */
function bothAreClosed(): undefined {
  return undefined;
}

async function tunnel(url: URL, addresses: string[], upstream: URL | undefined): Promise<Socket> {
  const port = Number(url.port || 443);
  if (!upstream) {
    const socket = connect({ host: url.hostname.replace(/^\[|\]$/g, ""), port, lookup: answerWith(addresses) });
    await once(socket, "connect");
    return socket;
  }
  const path = `${url.hostname}:${port}`;
  const asking = askUpstream(upstream, { method: "CONNECT", path, headers: { host: path }, agent: false }).end();
  const [reply, socket, head] = (await once(asking, "connect")) as [http.IncomingMessage, Socket, Buffer];
  socket.unshift(head);
  if (reply.statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the proxy ${upstream.host} answered HTTP ${reply.statusCode}`);
}

function askUpstream(upstream: URL, options: http.RequestOptions): http.ClientRequest {
  const login = decodeURIComponent(`${upstream.username}:${upstream.password}`);
  const request = (upstream.protocol === "https:" ? https : http).request(upstream.origin, options);
  if (upstream.username) request.setHeader("proxy-authorization", `Basic ${Buffer.from(login).toString("base64")}`);
  return request;
}

/** The operator's own proxy for this URL, if there is one. */
function upstreamFor(env: Env, url: URL): URL | undefined {
  const proxies = proxiesFor(env, url);
  if (!proxies) return undefined;
  const isExempt = proxies.noProxy
    .toLowerCase()
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ""))
    .some((entry) => entry === "*" || [url.hostname, url.host].some((host) => `.${host}`.endsWith(`.${entry}`)));
  return isExempt ? undefined : new URL(url.protocol === "https:" ? proxies.httpsProxy : proxies.httpProxy);
}

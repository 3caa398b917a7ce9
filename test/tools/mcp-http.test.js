import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { expect } from "vitest";
import { refusal } from "../support/file-tools.js";
import { test as base, MCP_TOKEN } from "../support/mcp.js";

const headers = { Authorization: `Bearer ${MCP_TOKEN}` };

/** A Streamable HTTP server that wants a token, has no stream of its own, and can forget its session. */
function createPeer() {
  const peer = { session: 0, calls: [], ended: 0 };
  peer.handle = async (request, response) => {
    const { authorization, "mcp-session-id": session } = request.headers;
    if (authorization !== headers.Authorization) return response.writeHead(401).end(`bad token ${authorization}`);
    if (request.method === "DELETE") peer.ended++;
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (method === "initialize") peer.session++;
    else if (session !== String(peer.session)) return response.writeHead(404).end();
    if (id === undefined) return response.writeHead(202).end();
    if (method === "tools/call") peer.calls.push(params.name);
    if (params?.name === "drop")
      return response.writeHead(200, { "content-type": "text/event-stream" }).end(": bye\n\n");
    if (params?.name === "busy") return response.writeHead(429).end("Slow down");
    const result = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "peer", version: "1" } },
      "tools/list": { tools: ["work", "drop", "busy", "huge"].map((name) => ({ name, inputSchema: {} })) },
      "tools/call": { content: [{ type: "text", text: params?.name === "huge" ? "x".repeat(33e6) : "worked" }] },
    }[method];
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": peer.session });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
  };
  return peer;
}

const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  serve: async ({}, use) => {
    const servers = [];
    await use(async (tls) => {
      const peer = createPeer();
      const server = tls ? https.createServer(tls, peer.handle) : http.createServer(peer.handle);
      servers.push(server);
      await once(server.listen(0, "127.0.0.1"), "listening");
      return Object.assign(peer, { url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}/mcp` });
    });
    for (const server of servers) server.close().closeAllConnections();
  },
});

test("a call is sent again only if the server never took it", async ({ agent, serve }) => {
  const peer = await serve();
  const { run, gateway } = await agent({ peer: { url: peer.url, headers } });
  expect(await run(["mcp_peer_drop"], ["mcp_peer_busy"], ["mcp_peer_huge"])).toEqual([
    refusal("Its reply broke off. The call's outcome is unknown"),
    refusal("refused the call. It answered HTTP 429: Slow down."),
    refusal("It sent more than 32 MB. The call's outcome is unknown"),
  ]);
  peer.session++;
  expect(await run(["mcp_peer_work"])).toMatchObject([{ result: "worked" }]);
  expect(peer.calls).toEqual(["drop", "busy", "huge", "work"]);
  await gateway.stop();
  expect(peer.ended).toBe(1);
});

test("the doctor connects with each server's headers and certificates, and names what fails", async ({
  home,
  serve,
}) => {
  const [cert, key, locked] = ["cert.pem", "key.pem", "locked.pem"].map((file) => home.write(file, "").path(file));
  const openssl = (words, ...paths) => execFileSync("openssl", [...words.split(" "), ...paths], { stdio: "ignore" });
  const curve = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
  openssl(`req -x509 ${curve} -nodes -subj /CN=peer -addext subjectAltName=IP:127.0.0.1 -out`, cert, "-keyout", key);
  openssl("pkey -aes256 -passout pass:open-sesame -in", key, "-out", locked);
  const own = { cert: readFileSync(cert), key: readFileSync(key) };
  const mutual = { ...own, ca: own.cert, requestCert: true };
  const at = async (tls, rest) => ({ url: (await serve(tls)).url, headers, ...rest });
  home.write("config.yaml", {
    mcp_servers: {
      plain: await at(),
      trusted: await at(own, { ssl_verify: "cert.pem" }),
      unchecked: await at(own, { ssl_verify: "false" }),
      pair: await at(mutual, { ssl_verify: cert, client_cert: cert, client_key: key }),
      locked: await at(mutual, { ssl_verify: cert, client_cert: [cert, locked, "open-sesame"] }),
      untrusted: await at(own),
      anonymous: await at(mutual, { ssl_verify: cert }),
      lost: await at(own, { client_cert: "nowhere.pem" }),
      refused: await at(undefined, { headers: { Authorization: "Bearer wrong-token-1234" } }),
      older: await at(undefined, { transport: "sse" }),
      absent: { command: "no-such-program -y" },
      local: { command: "sh" },
    },
  });
  const { findings, checks } = await home.json("doctor", "--only", "mcp");
  expect(Object.fromEntries(findings.map(({ subject, evidence }) => [subject, evidence[0]]))).toEqual({
    untrusted: expect.stringContaining("self-signed certificate"),
    anonymous: expect.stringMatching(/certificate required|ECONNRESET|EPIPE|closed/),
    lost: expect.stringContaining("Its client_cert cannot be read"),
    refused: expect.stringContaining("HTTP 401: bad token ********. Check the credentials"),
    older: expect.stringContaining("HTTP 405. Check its url and transport."),
    absent: expect.stringContaining("Its arguments belong in args."),
  });
  expect(checks.skipped.map(({ reason }) => reason)).toEqual(["local was not started, which only --deep does"]);
});

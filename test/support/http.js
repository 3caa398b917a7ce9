import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

/** A JSON server on a free loopback port. */
export async function serve(handle) {
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const bytes = await buffer(request).catch((error) => {
      // A gateway that was killed mid-request.
      if (error.code !== "ECONNRESET") throw error;
    });
    if (!bytes) return;
    const body = bytes.length > 0 ? JSON.parse(bytes) : undefined;
    await handle({ method: request.method, path: request.url, headers: request.headers, body }, response);
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  const { port } = server.address();
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

export function sendJson(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

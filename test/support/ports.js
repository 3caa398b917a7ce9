import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/** Below the ports that Linux and macOS hand out for port 0 and for outgoing connections. */
const RANGE = [20_000, 32_768];

/**
 * A loopback port that nothing listens on, and that no other test can get. Use it wherever a port is named before it
 * is bound, or is bound twice: one from port 0 may go to someone else in between.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(...RANGE);
    // The same number in UDP is the claim among processes. It ends with this one.
    const claim = createSocket("udp4").unref();
    if ((await isBound(claim.bind(port, "127.0.0.1"))) && (await isFree(port))) return port;
    claim.close();
  }
}

async function isFree(port) {
  const probe = createServer().listen(port, "127.0.0.1");
  if (!(await isBound(probe))) return false;
  await once(probe.close(), "close");
  return true;
}

async function isBound(socket) {
  try {
    await once(socket, "listening");
    return true;
  } catch (error) {
    if (error.code !== "EADDRINUSE") throw error;
    return false;
  }
}

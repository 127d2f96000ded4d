import { randomInt } from "node:crypto";
import { createServer, type Server } from "node:net";

const held: Server[] = [];

function listen(port: number): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer().unref();
    server.once("error", () => resolve(undefined));
    server.listen(port, "127.0.0.1", () => resolve(server));
  });
}

/**
 * A loopback port that stays this process's to use, also while its server is down for a restart. It
 * lies below the range for outgoing connections, and the even port under it is held open as a claim
 * that other test processes respect.
 */
export async function reservePort(): Promise<number> {
  for (let attempt = 0; attempt < 1000; attempt++) {
    const port = 2 * randomInt(6000, 16_000) + 1;
    const claim = await listen(port - 1);
    if (!claim) continue;
    held.push(claim);
    const probe = await listen(port);
    if (!probe) continue;
    await new Promise((resolve) => probe.close(resolve));
    return port;
  }
  throw new Error("found no free loopback port");
}

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A loopback relay in front of a server, for network faults. The caller must `close()` it. */
export async function startRelay(targetUrl) {
  const { hostname, port } = new URL(targetUrl);
  const links = new Set();
  const held = { requests: false, responses: false };

  const apply = () => {
    for (const { from, direction } of links) held[direction] ? from.pause() : from.resume();
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    for (const [from, to, direction] of [
      [client, upstream, "requests"],
      [upstream, client, "responses"],
    ]) {
      const link = { from, direction };
      links.add(link);
      from.on("data", (bytes) => to.write(bytes));
      from.on("error", () => {});
      from.on("close", () => {
        links.delete(link);
        to.destroySoon();
      });
    }
    apply();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const reset = () => {
    for (const { from } of links) from.destroy();
  };
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Holds back "requests", "responses" or both, with no reset: the sockets still look open. */
    silence(...directions) {
      for (const direction of directions.length > 0 ? directions : Object.keys(held)) held[direction] = true;
      apply();
    },
    /** Delivers what was held back, and all that follows. */
    restore() {
      held.requests = held.responses = false;
      apply();
    },
    /** Closes every connection. New ones are accepted. */
    reset,
    async close() {
      reset();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

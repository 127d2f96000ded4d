import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

type Direction = "requests" | "responses";
type Held = Readonly<Record<Direction, boolean>>;

/** One connection through a relay. */
export class Passage {
  readonly #sources: Readonly<Record<Direction, Socket>>;

  constructor(client: Socket, targetUrl: string, onClose: () => void, delayMs = 0) {
    const { hostname, port } = new URL(targetUrl);
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    this.#sources = { requests: client, responses: upstream };
    let open = 2;
    // Timers of one length fire in the order in which they were set.
    const later = (action: () => unknown): unknown => (delayMs > 0 ? setTimeout(action, delayMs) : action());
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      from.on("data", (bytes) => later(() => to.write(bytes)));
      from.on("error", () => {});
      from.on("close", () => {
        later(() => to.destroySoon());
        if (--open === 0) onClose();
      });
    }
  }

  /** Bytes wait while their direction is held, as they do while TCP's packets are dropped. */
  hold(held: Held): void {
    for (const direction of ["requests", "responses"] as const) {
      if (held[direction]) this.#sources[direction].pause();
      else this.#sources[direction].resume();
    }
  }

  reset(): void {
    for (const socket of Object.values(this.#sources)) socket.destroy();
  }
}

/**
 * A loopback relay in front of a server, for network faults. Bytes take `delayMs` each way. The caller must
 * `close()` it.
 */
export async function startRelay(targetUrl: string, delayMs = 0) {
  const passages = new Set<Passage>();
  const held = { requests: false, responses: false };

  const apply = () => {
    for (const passage of passages) passage.hold(held);
  };
  const server = createServer({ noDelay: true }, (client) => {
    const passage: Passage = new Passage(client, targetUrl, () => passages.delete(passage), delayMs);
    passages.add(passage);
    passage.hold(held);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const reset = () => {
    for (const passage of passages) passage.reset();
  };
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Holds back "requests", "responses" or both, with no reset: the sockets still look open. */
    silence(...directions: Direction[]) {
      if (directions.length === 0) held.requests = held.responses = true;
      for (const direction of directions) held[direction] = true;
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

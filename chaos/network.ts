// A relay stands before each port of each member. The kernel says which process made a connection, so a
// partition needs no root, and no knowledge of the protocol.
import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Passage } from "../harness/relay.js";
import { ownersOfConnections } from "./proc.js";

/** Reading the kernel's table takes milliseconds, and a member that is reset dials again at once. */
const LOOK_UP_SPACING_MS = 100;

export interface Cut {
  /** Whether bytes from one process to another are stopped. */
  stops(from: string, to: string): boolean;
  /** Connections are closed. Otherwise they fall silent. */
  readonly resets: boolean;
}

interface Connection {
  readonly passage: Passage;
  readonly ports: string;
  readonly to: string;
  /** Looked up only once a cut makes it matter. */
  from?: string | undefined;
}

export class Network {
  /** Of the members and clients, by name. */
  readonly pids = new Map<string, number>();
  readonly #connections = new Set<Connection>();
  readonly #cuts = new Set<Cut>();
  #lookingUp = false;

  /** Close the result when the member's process ends, so that its port refuses as the real one does. */
  async relay(to: string, url: string, targetUrl: string): Promise<Server> {
    const server = createServer({ noDelay: true }, (socket) => this.#accept(socket, to, targetUrl));
    await once(server.listen(Number(new URL(url).port), "127.0.0.1"), "listening");
    return server;
  }

  /** Returns a function that heals it. What was held back is then delivered late, or else lost. */
  cut(cut: Cut): (deliver: boolean) => void {
    this.#cuts.add(cut);
    this.#enforce();
    return (deliver) => {
      this.#cuts.delete(cut);
      for (const { passage, from, to } of this.#connections) {
        if (!deliver && from && (cut.stops(from, to) || cut.stops(to, from))) passage.reset();
      }
      this.#enforce();
    };
  }

  #accept(socket: Socket, to: string, targetUrl: string): void {
    const connection: Connection = {
      passage: new Passage(socket, targetUrl, () => this.#connections.delete(connection)),
      ports: `${socket.remotePort}>${socket.localPort}`,
      to,
    };
    this.#connections.add(connection);
    if (this.#cuts.size > 0) this.#enforce();
  }

  #enforce(): void {
    const cuts = [...this.#cuts];
    for (const { passage, from, to } of this.#connections) {
      if (from === undefined) {
        passage.hold({ requests: cuts.length > 0, responses: cuts.length > 0 });
        continue;
      }
      const forth = cuts.filter((cut) => cut.stops(from, to));
      const back = cuts.filter((cut) => cut.stops(to, from));
      if ([...forth, ...back].some(({ resets }) => resets)) passage.reset();
      else passage.hold({ requests: forth.length > 0, responses: back.length > 0 });
    }
    void this.#lookUp();
  }

  async #lookUp(): Promise<void> {
    const strangers = [...this.#connections].filter(({ from }) => from === undefined);
    if (this.#lookingUp || this.#cuts.size === 0 || strangers.length === 0) return;
    this.#lookingUp = true;
    const owners = await ownersOfConnections(this.pids);
    for (const connection of strangers) {
      connection.from = owners.get(connection.ports);
      // Its maker has closed it, or has died.
      if (connection.from === undefined) connection.passage.reset();
    }
    this.#enforce();
    await sleep(LOOK_UP_SPACING_MS);
    this.#lookingUp = false;
    void this.#lookUp();
  }
}

import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import type { Endpoint } from "../../base/urls.js";
import type { PeerAddress, PeerInbox, PeerNetwork } from "../../member/peer/network.js";
import { readFrames, writeFrame } from "./framing.js";
import { Link, PULSE_MS } from "./link.js";

const CONNECTIONS_MAX = 256;
/** A member dials only when it has something to say, so a connection that says nothing is not one. */
const FIRST_FRAME_MAX_MS = 5000;
const GARBAGE_LOG_PERIOD_MS = 30_000;
const LINK_IDLE_MAX_MS = 60_000;
const PULSE = new Uint8Array();

/** Members' frames over TCP: one connection to send on for each peer, and theirs to receive on. */
export class TcpNetwork implements PeerNetwork {
  /** Set once the member exists. */
  inbox: PeerInbox | undefined;
  readonly #logger: Logger;
  readonly #links = new Map<bigint, Link>();
  readonly #servers: Server[] = [];
  readonly #accepted = new Set<Socket>();
  #garbageLoggedAtMs = Number.NEGATIVE_INFINITY;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  /** Resolves to the port. */
  async listen(at: Endpoint): Promise<number> {
    const server = createServer({ noDelay: true }, (socket) => this.#accept(socket));
    server.maxConnections = CONNECTIONS_MAX;
    await once(server.listen(at), "listening");
    server.on("error", (error) => this.#logger.warn({ cause: messageOf(error) }, "could not accept a peer"));
    this.#servers.push(server);
    return (server.address() as AddressInfo).port;
  }

  send(to: PeerAddress, frame: Uint8Array): void {
    let link = this.#links.get(to.id);
    if (link === undefined || !link.serves(to)) {
      link?.close();
      this.#dropIdleLinks();
      link = new Link(to, () => this.inbox, this.#logger);
      this.#links.set(to.id, link);
    }
    link.send(frame);
  }

  async close(): Promise<void> {
    const closed = this.#servers.map((server) => once(server.close(), "close"));
    for (const link of this.#links.values()) link.close();
    for (const socket of this.#accepted) socket.destroy();
    await Promise.all(closed);
  }

  /** Members come and go, and so must their links. */
  #dropIdleLinks(): void {
    for (const [id, link] of this.#links) {
      if (link.idleMs < LINK_IDLE_MAX_MS) continue;
      link.close();
      this.#links.delete(id);
    }
  }

  #accept(socket: Socket): void {
    this.#accepted.add(socket);
    const mute = setTimeout(() => socket.destroy(), FIRST_FRAME_MAX_MS);
    const pulse = setInterval(() => writeFrame(socket, PULSE), PULSE_MS);
    writeFrame(socket, PULSE);
    let spoke = false;
    const onFrame = (frame: Uint8Array): void => {
      if (!spoke) clearTimeout(mute);
      spoke = true;
      const rejection = this.inbox?.receive(frame);
      if (rejection) writeFrame(socket, rejection);
    };
    readFrames(socket, onFrame, () => this.#logGarbage(socket));
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      clearTimeout(mute);
      clearInterval(pulse);
      this.#accepted.delete(socket);
      // A dead leader's last frames may have arrived after its link was found closed, and revived it.
      if (spoke) for (const link of this.#links.values()) link.check();
    });
  }

  #logGarbage({ remoteAddress }: Socket): void {
    if (performance.now() - this.#garbageLoggedAtMs < GARBAGE_LOG_PERIOD_MS) return;
    this.#garbageLoggedAtMs = performance.now();
    this.#logger.warn(
      { from: remoteAddress },
      "closed a connection to the peer port that sent something other than Tenure's frames; clients use the client port",
    );
  }
}

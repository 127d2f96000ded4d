import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { present } from "../../base/assert.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import type { Endpoint } from "../../base/urls.js";
import type { PeerAddress, PeerInbox, PeerNetwork } from "../../member/peers/network.js";
import { FoldedLog } from "../logging/folded-log.js";
import { beginsTls, TLS_ON_PLAIN_PORT, type TlsAcceptor } from "../tls/acceptor.js";
import { readFrames, writeFrame } from "./framing.js";
import { Link, PULSE_MS } from "./link.js";
import type { PeerTls } from "./peer-tls.js";

const CONNECTIONS_MAX = 256;
/** A member dials only when it has something to say, so a connection that says nothing is not one. */
const FIRST_FRAME_MAX_MS = 5000;
const GARBAGE = "it sent something other than Tenure's frames; clients use the client port";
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
  readonly #failures: FoldedLog;
  #tls: PeerTls | undefined;
  #acceptor: TlsAcceptor | undefined;

  constructor(logger: Logger) {
    this.#logger = logger;
    this.#failures = new FoldedLog(logger, "a connection to the peer port failed");
  }

  /** Before anything listens or is sent. */
  useTls(tls: PeerTls): void {
    this.#tls = tls;
    this.#acceptor = tls.acceptor(this.#failures, (socket) => this.#serve(socket));
  }

  /** Resolves to the port. */
  async listen(at: Endpoint, secure = false): Promise<number> {
    const server = createServer({ noDelay: true }, (socket) => this.#accept(socket, secure));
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
      link = new Link(to, () => this.inbox, this.#logger, this.#tls);
      this.#links.set(to.id, link);
    }
    link.send(frame);
  }

  /** Why peers cannot be reached, where it takes an operator to mend that. */
  get faults(): string[] {
    return [...this.#links.values()].flatMap(({ fault }) => fault ?? []);
  }

  async close(): Promise<void> {
    const closed = this.#servers.map((server) => once(server.close(), "close"));
    this.#acceptor?.close();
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

  #accept(socket: Socket, secure: boolean): void {
    this.#accepted.add(socket);
    socket.on("error", () => socket.destroy());
    socket.on("close", () => this.#accepted.delete(socket));
    if (secure) present(this.#acceptor, "an https:// peer URL has a certificate").accept(socket);
    else this.#serve(socket);
  }

  #serve(socket: Socket): void {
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
    readFrames(socket, onFrame, (chunk) => {
      this.#failures.warn(beginsTls(chunk) ? TLS_ON_PLAIN_PORT : GARBAGE, { from: socket.remoteAddress });
    });
    socket.on("close", () => {
      clearTimeout(mute);
      clearInterval(pulse);
      if (!spoke) return;
      this.#dropIdleLinks();
      // A dead leader's last frames may have arrived after its link was found closed, and revived it.
      for (const link of this.#links.values()) link.check();
    });
  }
}

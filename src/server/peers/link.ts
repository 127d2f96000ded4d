import { Socket } from "node:net";
import { present } from "../../base/assert.js";
import { codeOf, messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import type { PeerAddress, PeerInbox } from "../../member/peers/network.js";
import { openSocket } from "../../net/tls/dial.js";
import { dialFault } from "../../net/tls/faults.js";
import { FoldedLog } from "../logging/folded-log.js";
import { readFrames, writeFrame } from "./framing.js";
import { type PeerTls, refusalIn } from "./peer-tls.js";

/** The accepting side gives a sign of life this often. */
export const PULSE_MS = 500;
/** After a partition TCP may wait minutes to retransmit, so a silent connection is replaced. */
const SILENCE_MAX_MS = 3000;
const DIAL_SPACING_MS = 40;
/** A handshake is costly, and one that failed will fail until somebody acts. */
const REFUSED_DIAL_SPACING_MS = 500;
/** A dying process may accept one more connection before its port closes, so a check takes a few dials. */
const CHECK_DIALS = 3;
/** A dial that was only a check is closed after this long. The other side would close it as a stranger's. */
const UNUSED_MAX_MS = 2000;
/** A link that is no longer dialled cannot learn that its fault has been mended. */
const FAULT_KNOWN_MS = 10_000;

/** The connection on which this member sends to one peer. */
export class Link {
  readonly #peer: PeerAddress;
  readonly #inbox: () => PeerInbox | undefined;
  readonly #logger: Logger;
  readonly #tls: PeerTls | undefined;
  readonly #faults: FoldedLog;
  #spacingMs = DIAL_SPACING_MS;
  #socket: Socket | undefined;
  #dialedAtMs = Number.NEGATIVE_INFINITY;
  #usedAtMs = 0;
  #failures = 0;
  #checksLeft = 0;
  /** Undefined until the first dial has ended either way. Only changes are logged. */
  #up: boolean | undefined;
  #closed = false;
  #fault: string | undefined;

  constructor(
    peer: PeerAddress,
    inbox: () => PeerInbox | undefined,
    logger: Logger,
    tls: PeerTls | undefined,
  ) {
    this.#peer = peer;
    this.#inbox = inbox;
    this.#logger = logger;
    this.#tls = tls;
    this.#faults = new FoldedLog(logger, "cannot reach a peer");
  }

  get idleMs(): number {
    return performance.now() - this.#usedAtMs;
  }

  /** What is wrong with the set-up, such as a certificate, by the latest dial. */
  get fault(): string | undefined {
    if (!this.#fault || performance.now() - this.#dialedAtMs > FAULT_KNOWN_MS) return undefined;
    return `cannot reach ${this.#peer.name || this.#peer.peerUrls.join()}: ${this.#fault}`;
  }

  serves({ peerUrls }: PeerAddress): boolean {
    return peerUrls === this.#peer.peerUrls || peerUrls.join() === this.#peer.peerUrls.join();
  }

  send(frame: Uint8Array): void {
    if (this.#socket === undefined && performance.now() - this.#dialedAtMs >= this.#spacingMs) this.#dial();
    this.#usedAtMs = performance.now();
    if (this.#socket) writeFrame(this.#socket, frame);
  }

  /** Unless the link works, dials at once to learn whether the peer's process is gone. */
  check(): void {
    if (this.#socket && this.#up) return;
    this.#checksLeft = CHECK_DIALS;
    if (this.#socket === undefined) this.#dial();
  }

  close(): void {
    this.#closed = true;
    this.#socket?.destroy();
  }

  #dial(): void {
    if (this.#closed) return;
    const { peerUrls } = this.#peer;
    const url = present(peerUrls[this.#failures % peerUrls.length], "a member has a peer URL");
    /** What is wrong with the set-up, as opposed to the network or the peer's process. */
    let fault = this.#tls?.objection(url);
    const socket = fault ? new Socket().destroy() : (this.#tls?.dial(url) ?? openSocket(url, undefined));
    this.#socket = socket;
    const dialedAtMs = performance.now();
    this.#dialedAtMs = dialedAtMs;

    let unused = false;
    let cause: unknown = "the connection closed";
    const silence = setTimeout(
      () => socket.destroy(new Error(`silent for ${SILENCE_MAX_MS} ms`)),
      SILENCE_MAX_MS,
    );
    readFrames(
      socket,
      (frame) => {
        this.#inbox()?.receive(frame);
        // Only a stranger or a newcomer gets an answer on this connection, so another URL may be the right one.
        if (peerUrls.length === 1 || socket.destroyed) return;
        if (this.#up) this.#failures++;
        socket.destroy(new Error("another member answers there"));
      },
      (chunk) => {
        fault = refusalIn(chunk);
        cause = "what answers there is not a Tenure member's peer port";
      },
    );
    socket.on("data", () => {
      silence.refresh();
      if (this.#up && this.#usedAtMs < dialedAtMs && performance.now() - dialedAtMs > UNUSED_MAX_MS) {
        unused = true;
        socket.destroy();
      }
      if (socket.destroyed || this.#up) return;
      this.#up = true;
      this.#fault = undefined;
      this.#checksLeft = 0;
      this.#logger.info({ peer: this.#peer.name, url }, "reached a peer");
    });
    socket.on("error", (error) => {
      cause = error;
      fault ??= this.#tls ? this.#tls.faultOf(error) : dialFault(error, undefined);
    });
    socket.on("close", () => {
      clearTimeout(silence);
      if (!unused) this.#lost(url, cause, fault);
      else [this.#socket, this.#up] = [undefined, undefined];
    });
  }

  #lost(url: string, cause: unknown, fault: string | undefined): void {
    this.#socket = undefined;
    if (this.#closed) return;
    this.#fault = fault;
    this.#spacingMs = fault ? REFUSED_DIAL_SPACING_MS : DIAL_SPACING_MS;
    if (fault) this.#faults.warn(fault, { peer: this.#peer.name, url });
    else if (this.#up !== false) {
      this.#logger.warn(
        { peer: this.#peer.name, url, cause: codeOf(cause) ?? messageOf(cause) },
        "cannot reach a peer",
      );
    }
    if (this.#up) this.#checksLeft = CHECK_DIALS;
    else this.#failures++;
    this.#up = false;

    if (this.#checksLeft === 0) return;
    if (codeOf(cause) === "ECONNREFUSED") {
      this.#checksLeft = 0;
      this.#inbox()?.peerGone(this.#peer.id);
    } else if (--this.#checksLeft > 0) this.#dial();
  }
}

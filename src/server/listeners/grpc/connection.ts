import type { Socket } from "node:net";
import { Pacer, type Work } from "../../../api/pacer.js";
import { systemClock } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import { countRefusal } from "../../../base/refusals.js";
import { Status } from "../../../net/grpc.js";
import type { RequestHead } from "../../../net/http2/head-reader.js";
import type { EncodedField } from "../../../net/http2/header-encoder.js";
import { Session, type SessionHost } from "../../../net/http2/session.js";
import type { Stream, StreamListener } from "../../../net/http2/stream.js";
import type { ClientLimits } from "./limits.js";
import { ResponseQueue } from "./response-queue.js";
import { refusalOf } from "./status.js";

const SLICE_BYTES = 4096;
/** With this much input waiting for its turn, the socket is paused. Node then takes about as much again. */
const BACKLOG_BYTES = 64 * 1024;
/** How long a client has to read the last frames. Closing sooner could make its system drop them. */
const LINGER_MS = 1000;

/** There is one event loop to a thread, however many ports it serves. */
const pacer = new Pacer(systemClock);

export interface OpenCall extends StreamListener {
  /** The server is closing. */
  stop(): void;
  sweep(): void;
}

export interface ConnectionHost {
  readonly limits: ClientLimits;
  /** Starts a call on the stream, or returns the headers that refuse it. */
  route(stream: Stream<OpenCall>, head: RequestHead): readonly EncodedField[] | undefined;
  held(changeBytes: number): void;
  /** Whether memory is so short that large requests are to be refused. */
  crowded(): boolean;
  /** The client broke HTTP/2's rules or flooded, and is being cut off. */
  faulted(why: string): void;
}

/** One client's socket: it moves bytes to and from the HTTP/2 session, and counts the memory held. */
export class Connection implements SessionHost<OpenCall>, Work {
  readonly session: Session<OpenCall>;
  readonly responses: ResponseQueue;
  readonly limits: ClientLimits;
  /** Read at once, because a closed socket no longer tells. */
  readonly address: string | undefined;
  heldBytes = 0;
  /** Unary calls that the client has cancelled, and that the service still works on. */
  abandoned = 0;
  /** The share of `heldBytes` that is no call's. */
  #bufferedBytes = 0;
  /** One write is under way at a time, and all that gathers meanwhile is the next. */
  #writingBytes = 0;
  #flushDue = false;
  #paused = false;
  #lingering: NodeJS.Timeout | undefined;

  /** The socket's preface has been read. */
  constructor(
    private readonly socket: Socket,
    private readonly host: ConnectionHost,
  ) {
    this.limits = host.limits;
    this.address = socket.remoteAddress;
    this.responses = new ResponseQueue(host.limits.unsentMaxBytes, pacer);
    this.session = new Session(host.limits, this);
    socket.on("data", (chunk: Buffer) => this.#receive(chunk));
    socket.on("close", () => {
      clearTimeout(this.#lingering);
      this.session.abort();
      this.#count();
    });
  }

  get destroyed(): boolean {
    return this.socket.destroyed;
  }

  get crowded(): boolean {
    return this.host.crowded();
  }

  /** Its calls hear of it later, so this is safe from within any of them. */
  destroy(): void {
    this.socket.destroy();
  }

  /** Takes no more calls and ends the streams. It closes when its last call is done. */
  stop(): void {
    this.session.goAway();
    for (const { listener } of this.session.streams.values()) listener?.stop();
  }

  sweep(): void {
    this.session.forgive();
    for (const { listener } of this.session.streams.values()) listener?.sweep();
  }

  /** Closes the connection if the last probe is still unanswered, as when the client's machine is gone. */
  probe(): void {
    if (this.session.awaitsPong) {
      mark("grpc: closed a connection that did not answer a ping");
      this.destroy();
    } else {
      this.session.probe();
    }
  }

  /** Notes that more, or less, is held on this client's behalf. */
  hold(changeBytes: number): void {
    if (changeBytes === 0) return;
    this.heldBytes += changeBytes;
    this.host.held(changeBytes);
  }

  request(stream: Stream<OpenCall>, head: RequestHead | "too large" | "too many"): void {
    const { streamsMax, headersMaxBytes, abandonedMax } = this.limits;
    let refusal: readonly EncodedField[] | undefined;
    if (head === "too large") {
      refusal = exhausted("request_size", `a call's metadata may be ${headersMaxBytes} bytes at most`);
    } else if (head === "too many") {
      refusal = exhausted(
        "streams",
        `a connection may have ${streamsMax} calls open; wait for one, or open another connection`,
      );
    } else if (this.abandoned >= abandonedMax) {
      mark("grpc: refused a call after too many were cancelled");
      refusal = exhausted(
        "streams",
        `${abandonedMax} cancelled calls of this connection are still running; try again later`,
      );
    } else {
      refusal = this.host.route(stream, head);
    }
    if (refusal) this.session.sender.finish(stream, refusal);
  }

  wake(): void {
    if (this.#flushDue) return;
    this.#flushDue = true;
    // This runs once all promises have settled, so the responses of one batch share a write.
    if (this.#writingBytes === 0) process.nextTick(this.#flush);
  }

  slice(): boolean {
    if (this.destroyed || this.#lingering) return false;
    const more = this.session.read(SLICE_BYTES);
    if (this.session.fault) {
      this.host.faulted(this.session.fault.message);
      this.#pause(true);
      this.#linger();
    } else if (!more) {
      this.#pause(false);
    }
    this.#count();
    return more;
  }

  #receive(chunk: Buffer): void {
    if (this.#lingering) return;
    const { input } = this.session.parser;
    input.adopt(chunk);
    pacer.share(this);
    if (input.length >= BACKLOG_BYTES) this.#pause(true);
    this.#count();
  }

  #pause(paused: boolean): void {
    if (paused === this.#paused) return;
    this.#paused = paused;
    if (paused) this.socket.pause();
    else this.socket.resume();
  }

  readonly #flush = (): void => {
    if (!this.socket.writable) return;
    const bytes = this.session.takeOutput();
    this.#flushDue = this.session.hasOutput;
    this.#writingBytes = bytes.length;
    if (bytes.length > 0) this.socket.write(bytes, this.#written);
    if (this.session.over) this.socket.end(() => this.#linger());
    this.#count();
  };

  readonly #written = (): void => {
    this.#writingBytes = 0;
    this.#count();
    // Not at once, or a client that reads quickly would keep the event loop to itself.
    if (this.#flushDue) setImmediate(this.#flush);
  };

  #linger(): void {
    if (!this.destroyed) this.#lingering ??= setTimeout(() => this.destroy(), LINGER_MS);
  }

  #count(): void {
    const bufferedBytes = this.session.heldBytes + this.#writingBytes + (this.#paused ? BACKLOG_BYTES : 0);
    const changeBytes = (this.destroyed ? 0 : bufferedBytes) - this.#bufferedBytes;
    this.#bufferedBytes += changeBytes;
    this.hold(changeBytes);
  }
}

function exhausted(limit: "request_size" | "streams", text: string): readonly EncodedField[] {
  countRefusal(limit);
  return refusalOf({ status: Status.RESOURCE_EXHAUSTED, message: `tenure: ${text}` });
}

import type { OutgoingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { Metadata } from "../api/service.js";
import { mark } from "../base/coverage.js";
import { encodeStatusText, FrameReader, GrpcError, Status } from "../wire/grpc.js";
import type { Connection, OpenCall } from "./grpc-connection.js";

const HEADERS = { ":status": 200, "content-type": "application/grpc" };
const WITH_TRAILERS = { waitForTrailers: true, sendDate: false };
const OK = { "grpc-status": "0" };
/** What keeping a chunk costs beside its bytes. A client may send a request one byte at a time. */
const CHUNK_OVERHEAD_BYTES = 256;
/** What an open call costs beside its metadata. Anyone can open one, and a stream need never end. */
const CALL_BYTES = 4096;

function statusOf(error: GrpcError): OutgoingHttpHeaders {
  return { "grpc-status": String(error.status), "grpc-message": encodeStatusText(error.message) };
}

/** Answers with a status alone, and tells a client that is still sending to stop. */
export function refuse(stream: ServerHttp2Stream, error: GrpcError, httpStatus = 200): void {
  if (stream.closed || stream.destroyed) return;
  stream.respond({ ...HEADERS, ":status": httpStatus, ...statusOf(error) }, { endStream: true });
  release(stream);
}

/** Frees a stream whose status is on its way, without waiting for the client to end its half. */
function release(stream: ServerHttp2Stream): void {
  if (stream.readableEnded) return;
  stream.resume();
  // Node submits trailers in an immediate, and a reset before that would take their place.
  setImmediate(() => stream.close());
}

function bytesIn(metadata: Metadata): number {
  let bytes = 0;
  for (const name in metadata) bytes += name.length + String(metadata[name]).length;
  return bytes;
}

/** What unary and streaming calls share: reading messages, counting memory, and ending with a status. */
export abstract class Call implements OpenCall {
  /** Once true, nothing more is read or sent. */
  protected over = false;
  /** Since when the client has owed the rest of a request. */
  protected owedSinceMs: number | undefined;
  #reader: FrameReader | undefined;
  #heldBytes = 0;
  /** The share of `#heldBytes` that is a message still arriving. */
  #arrivingBytes = 0;
  #released = false;
  #trailers: OutgoingHttpHeaders = OK;

  constructor(
    protected readonly stream: ServerHttp2Stream,
    protected readonly connection: Connection,
    metadata: Metadata,
  ) {
    this.#reader = new FrameReader(connection.limits.messageMaxBytes);
    connection.calls.add(this);
    stream.on("data", (chunk: Buffer) => this.#read(chunk));
    stream.on("end", () => this.#readEnd());
    stream.on("close", () => {
      this.over = true;
      connection.calls.delete(this);
      this.hold(-this.#heldBytes);
      this.#released = true;
      this.closed();
    });
    this.hold(CALL_BYTES + bytesIn(metadata));
  }

  /** Takes the messages that a chunk completed. It may throw a `GrpcError`, as may `requestsEnded`. */
  protected abstract received(messages: Buffer[], partial: boolean): void;
  protected abstract requestsEnded(): void;
  protected abstract closed(): void;
  abstract stop(): void;

  /** A reset shows on the stream before its "close" event does. */
  protected get gone(): boolean {
    return this.over || this.stream.closed || this.stream.destroyed;
  }

  expire(beforeMs: number): void {
    if (this.gone || this.owedSinceMs === undefined || this.owedSinceMs >= beforeMs) return;
    mark("grpc: a half-sent request timed out");
    const waitMs = this.connection.limits.arrivalMaxMs;
    this.end(new GrpcError(Status.DEADLINE_EXCEEDED, `grpc: the request did not arrive within ${waitMs} ms`));
  }

  end(error?: GrpcError): void {
    if (this.gone) return;
    this.over = true;
    this.#reader = undefined;
    if (error && !this.stream.headersSent) {
      refuse(this.stream, error);
      return;
    }
    if (error) this.#trailers = statusOf(error);
    this.stream.end();
  }

  /** Ends the call on an expected error. Any other is a bug, and goes on up to stop the process. */
  protected fail(error: unknown): void {
    if (!(error instanceof GrpcError)) throw error;
    this.end(error);
  }

  protected sendHeaders(): void {
    this.stream.respond(HEADERS, WITH_TRAILERS);
    this.stream.on("wantTrailers", () => {
      this.stream.sendTrailers(this.#trailers);
      release(this.stream);
    });
  }

  /** Counts memory against the connection, until it is given back or the stream closes. */
  protected hold(changeBytes: number): void {
    if (this.#released) return;
    this.#heldBytes += changeBytes;
    this.connection.hold(changeBytes);
  }

  /** One response counts for only so much, so that a single large one is never taken for a flood. */
  protected weightOf(response: Buffer): number {
    return Math.min(response.length, this.connection.limits.unsentMaxBytes);
  }

  #read(chunk: Buffer): void {
    if (this.gone || !this.#reader) return;
    try {
      const messages = this.#reader.push(chunk);
      const partial = this.#reader.partial;
      const earlierBytes = messages.length === 0 ? this.#arrivingBytes : 0;
      const arrivingBytes = partial ? earlierBytes + chunk.length + CHUNK_OVERHEAD_BYTES : 0;
      this.hold(arrivingBytes - this.#arrivingBytes);
      this.#arrivingBytes = arrivingBytes;
      this.received(messages, partial);
    } catch (error) {
      this.fail(error);
    }
  }

  #readEnd(): void {
    if (this.gone) return;
    try {
      if (this.#reader?.partial) {
        throw new GrpcError(Status.INTERNAL, "grpc: the request ended in the middle of a message");
      }
      this.owedSinceMs = undefined;
      this.requestsEnded();
    } catch (error) {
      this.fail(error);
    }
  }
}

import { mark } from "../../../base/coverage.js";
import { countRefusal } from "../../../base/refusals.js";
import { GrpcError, messageLengthAt, PREFIX_BYTES, Status } from "../../../net/grpc.js";
import { ByteQueue } from "../../../net/http2/byte-queue.js";
import type { Stream } from "../../../net/http2/stream.js";
import { etcdError } from "../../../protocol/etcd-errors.js";
import type { Connection, OpenCall } from "./connection.js";
import { HEADERS, OK, refusalOf, trailersOf } from "./status.js";

/** How many times within `arrivalMaxMs` the calls are checked. A timer for each would slow every call. */
export const SWEEPS = 4;
/** What an open call costs beside its metadata. Anyone can open one, and a stream need never end. */
export const CALL_BYTES = 4096;
/** Renewals, revokes and deletes are smaller, and so get in even when memory is short. */
const LARGE_REQUEST_BYTES = 16 * 1024;
/** Filled anew for each response, which the sender copies at once. */
const prefix = Buffer.alloc(PREFIX_BYTES);

/** What unary and streaming calls share: reading messages, counting memory, and ending with a status. */
export abstract class Call implements OpenCall {
  /** For how many sweeps the client has owed the rest of a request. */
  protected owedSweeps: number | undefined = undefined;
  /** A copy of the requests that have not been taken, so that no call keeps a socket's buffer alive. */
  protected readonly inbox = new ByteQueue();
  /** The weight of the responses that have had to wait, since the last time that none did. */
  protected unsentBytes = 0;
  #heldBytes = 0;
  #headersSent = false;
  #over = false;

  constructor(
    protected readonly stream: Stream<OpenCall>,
    protected readonly connection: Connection,
    /** What the call holds beside its inbox and its responses. */
    protected ownBytes: number,
  ) {
    stream.listener = this;
  }

  /** Acts on the inbox, and on the end of the requests. It may throw a `GrpcError`. */
  protected abstract advance(): void;
  abstract drained(): void;
  abstract closed(): void;
  abstract stop(): void;

  /** Once true, nothing more is read or sent. */
  protected get gone(): boolean {
    return this.#over || this.stream.closed || this.connection.destroyed;
  }

  data(bytes: Buffer, start: number, end: number): void {
    if (this.gone) return;
    this.inbox.append(bytes, start, end);
    this.proceed();
  }

  requestEnded(): void {
    this.proceed();
  }

  sweep(): void {
    if (this.gone || this.owedSweeps === undefined || ++this.owedSweeps <= SWEEPS) return;
    mark("grpc: a half-sent request timed out");
    const waitMs = this.connection.limits.arrivalMaxMs;
    this.end(new GrpcError(Status.DEADLINE_EXCEEDED, `grpc: the request did not arrive within ${waitMs} ms`));
  }

  end(error?: GrpcError): void {
    if (this.gone) return;
    if (!error) this.sendHeaders();
    this.#over = true;
    this.inbox.skip(this.inbox.length);
    const fields = error && (this.#headersSent ? trailersOf(error) : refusalOf(error));
    this.connection.session.sender.finish(this.stream, fields ?? OK);
  }

  protected proceed(): void {
    if (this.gone) return;
    try {
      this.advance();
    } catch (error) {
      this.fail(error);
    }
    this.count();
  }

  /** Ends the call on an expected error. Any other is a bug, and goes on up to stop the process. */
  protected fail(error: unknown): void {
    if (!(error instanceof GrpcError)) throw error;
    this.end(error);
  }

  /** The next request, if all of it has arrived. */
  protected takeRequest(): Buffer | undefined {
    const { inbox } = this;
    if (inbox.length >= PREFIX_BYTES) {
      const length = this.#nextLength();
      if (inbox.length >= PREFIX_BYTES + length) {
        inbox.expectedBytes = 0;
        inbox.skip(PREFIX_BYTES);
        return inbox.take(length);
      }
      // Or its last bytes could double its memory, when it is too late to refuse it.
      inbox.expectedBytes = PREFIX_BYTES + length;
      if (length > LARGE_REQUEST_BYTES && this.connection.crowded) {
        countRefusal("overload");
        throw etcdError("tooManyRequests");
      }
    }
    if (inbox.length > 0 && this.stream.requestEnded) {
      throw new GrpcError(Status.INTERNAL, "grpc: the request ended in the middle of a message");
    }
    return undefined;
  }

  protected sendHeaders(): void {
    if (this.#headersSent) return;
    this.#headersSent = true;
    this.connection.session.sender.headers(this.stream, HEADERS);
  }

  /** Returns false if the response has to wait. */
  protected sendResponse(response: Uint8Array): boolean {
    this.sendHeaders();
    prefix.writeUInt32BE(response.length, 1);
    if (this.connection.session.sender.data(this.stream, prefix, response)) return true;
    // One response counts for only so much, so that a single large one is never taken for a flood.
    this.unsentBytes += Math.min(PREFIX_BYTES + response.length, this.connection.limits.unsentMaxBytes);
    this.count();
    return false;
  }

  /** Whether the call's memory is still in use. */
  protected get alive(): boolean {
    return !this.stream.closed;
  }

  /** Brings the connection's count of memory up to date. */
  protected count(): void {
    const heldBytes = this.alive ? this.ownBytes + this.inbox.heldBytes + this.unsentBytes : 0;
    const changeBytes = heldBytes - this.#heldBytes;
    this.#heldBytes = heldBytes;
    this.connection.hold(changeBytes);
  }

  #nextLength(): number {
    try {
      return messageLengthAt(this.inbox.bytes, this.inbox.start, this.connection.limits.messageMaxBytes);
    } catch (error) {
      if (error instanceof GrpcError && error.status === Status.RESOURCE_EXHAUSTED)
        countRefusal("request_size");
      throw error;
    }
  }
}

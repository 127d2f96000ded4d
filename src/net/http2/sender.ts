// Sends responses as the client's windows allow (RFC 9113, 5.2 and 6.9). Streams that must wait take turns.
import { present } from "../../base/assert.js";
import { ByteQueue } from "./byte-queue.js";
import type { FrameWriter } from "./frame-writer.js";
import type { EncodedField } from "./header-encoder.js";
import {
  demand,
  ErrorCode,
  FrameType,
  PAYLOAD_MAX_BYTES,
  WINDOW_INITIAL_BYTES,
  WINDOW_MAX_BYTES,
} from "./protocol.js";
import type { Stream } from "./stream.js";

/** No more data is put into one write, so that a large response holds up neither the others nor a ping. */
const WRITE_BYTES = 512 * 1024;
/** A longer body is kept as it is, and shorter ones are packed together. */
const COPIED_MAX_BYTES = 64 * 1024;

/** It must not be given a stream that is closed or finished. */
export class Sender {
  #windowBytes = WINDOW_INITIAL_BYTES;
  #streamWindowBytes = WINDOW_INITIAL_BYTES;
  /** Streams with something unsent, in the order of their turns. One whose window is shut drops out. */
  readonly #waiting = new Set<Stream>();

  constructor(
    private readonly writer: FrameWriter,
    private readonly finished: (stream: Stream) => void,
  ) {}

  /** Whether `pump` has work. */
  get ready(): boolean {
    return this.#waiting.size > 0 && this.#windowBytes > 0;
  }

  headers(stream: Stream, fields: readonly EncodedField[]): void {
    this.writer.headers(stream.id, fields, false);
  }

  /** Returns false if it has to wait. Then `drained` follows, or `closed`. The body must not change afterwards. */
  data(stream: Stream, prefix: Uint8Array, body: Uint8Array): boolean {
    const { output } = this.writer;
    const length = prefix.length + body.length;
    if (!stream.unsent && length <= this.#allowance(stream) && output.length < WRITE_BYTES) {
      this.#beginData(stream, length);
      output.append(prefix);
      output.append(body);
      return true;
    }
    stream.unsent ??= [];
    keep(stream.unsent, prefix);
    keep(stream.unsent, body);
    this.#enlist(stream);
    return false;
  }

  /** Ends the response with these fields, after all its data. */
  finish(stream: Stream, fields: readonly EncodedField[]): void {
    if (stream.unsent) {
      stream.trailers = fields;
      return;
    }
    this.writer.headers(stream.id, fields, true);
    this.finished(stream);
  }

  forget(stream: Stream): void {
    if (!stream.unsent) return;
    stream.unsent = undefined;
    this.#waiting.delete(stream);
  }

  /** Writes a frame for each waiting stream in turn, until a window or the write is full. */
  pump(): void {
    if (!this.ready) return;
    const { output } = this.writer;
    for (const stream of this.#waiting) {
      if (this.#windowBytes === 0 || output.length >= WRITE_BYTES) return;
      this.#waiting.delete(stream);
      const { unsent = [] } = stream;
      const piece = present(unsent[0], "a stream waits only with something to send");
      const length = Math.min(piece.length, this.#allowance(stream));
      if (length <= 0) continue;
      this.#beginData(stream, length);
      output.append(piece.take(length));
      if (piece.length === 0) unsent.shift();
      if (unsent.length > 0) {
        this.#waiting.add(stream);
        continue;
      }
      stream.unsent = undefined;
      if (stream.trailers) this.finish(stream, stream.trailers);
      else stream.listener?.drained();
    }
  }

  widenConnection(increment: number): void {
    this.#windowBytes += increment;
    demand(
      this.#windowBytes <= WINDOW_MAX_BYTES,
      "the connection's window overflowed",
      ErrorCode.FLOW_CONTROL,
    );
    if (this.ready) this.writer.wake();
  }

  /** Returns false if the window overflows. */
  widen(stream: Stream, increment: number): boolean {
    stream.creditBytes += increment;
    if (stream.unsent) this.#enlist(stream);
    return this.#streamWindowBytes + stream.creditBytes <= WINDOW_MAX_BYTES;
  }

  setStreamWindow(windowBytes: number, streams: Iterable<Stream>): void {
    const wider = windowBytes > this.#streamWindowBytes;
    this.#streamWindowBytes = windowBytes;
    if (!wider) return;
    for (const stream of streams)
      demand(this.widen(stream, 0), "a stream's window overflowed", ErrorCode.FLOW_CONTROL);
  }

  #enlist(stream: Stream): void {
    this.#waiting.add(stream);
    this.writer.wake();
  }

  /** Negative if the client shrank a window that was in use. */
  #allowance(stream: Stream): number {
    return Math.min(PAYLOAD_MAX_BYTES, this.#windowBytes, this.#streamWindowBytes + stream.creditBytes);
  }

  #beginData(stream: Stream, length: number): void {
    this.#windowBytes -= length;
    stream.creditBytes -= length;
    this.writer.begin(FrameType.DATA, 0, stream.id, length);
  }
}

function keep(pieces: ByteQueue[], bytes: Uint8Array): void {
  if (bytes.length === 0) return;
  const large = bytes.length > COPIED_MAX_BYTES;
  let piece = pieces.at(-1);
  if (!piece || large || piece.length > COPIED_MAX_BYTES) {
    piece = new ByteQueue();
    pieces.push(piece);
  }
  if (large) piece.adopt(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  else piece.append(bytes);
}

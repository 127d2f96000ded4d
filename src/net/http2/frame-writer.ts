// Gathers a connection's outgoing frames in one buffer, to be sent with one write.
import { assert } from "../../base/assert.js";
import { ByteQueue } from "./byte-queue.js";
import { type EncodedField, HeaderEncoder } from "./header-encoder.js";
import { demand, ErrorCode, Flag, FRAME_HEADER_BYTES, FrameType, PAYLOAD_MAX_BYTES } from "./protocol.js";

const FIRST_BYTES = 1024;
/** Answers to PING and SETTINGS that may wait for a client to read. */
export const ACKNOWLEDGEMENTS_MAX = 1000;

export class FrameWriter {
  readonly output = new ByteQueue(FIRST_BYTES);
  readonly encoder = new HeaderEncoder();
  #acknowledgements = 0;

  /** `wake` is called when there comes to be something to take. */
  constructor(readonly wake: () => void) {}

  take(): Buffer {
    this.#acknowledgements = 0;
    return this.output.take(this.output.length);
  }

  /** The caller appends the payload to `output`. */
  begin(type: number, flags: number, id: number, length: number): void {
    const { output } = this;
    if (output.length === 0) this.wake();
    const at = output.reserve(FRAME_HEADER_BYTES);
    output.bytes.writeInt32BE((length << 8) | type, at);
    output.bytes[at + 4] = flags;
    output.bytes.writeInt32BE(id, at + 5);
  }

  control(type: number, flags: number, payload: Uint8Array): void {
    this.begin(type, flags, 0, payload.length);
    this.output.append(payload);
  }

  acknowledge(type: number, payload: Uint8Array): void {
    const few = ++this.#acknowledgements <= ACKNOWLEDGEMENTS_MAX;
    demand(few, "too many answers to PING or SETTINGS are unread", ErrorCode.ENHANCE_YOUR_CALM);
    this.control(type, Flag.ACK, payload);
  }

  headers(id: number, fields: readonly EncodedField[], last: boolean): void {
    const { output } = this;
    this.begin(FrameType.HEADERS, Flag.END_HEADERS | (last ? Flag.END_STREAM : 0), id, 0);
    const before = output.length;
    this.encoder.encode(fields, output);
    const length = output.length - before;
    assert(length <= PAYLOAD_MAX_BYTES, "the server's headers fit in one frame");
    output.bytes.writeUInt16BE(length, output.end - length - FRAME_HEADER_BYTES + 1);
  }

  reset(id: number, code: number): void {
    this.begin(FrameType.RST_STREAM, 0, id, 4);
    this.#word(code);
  }

  windowUpdate(id: number, increment: number): void {
    this.begin(FrameType.WINDOW_UPDATE, 0, id, 4);
    this.#word(increment);
  }

  goAway(lastId: number, code: number, reason: string): void {
    const text = Buffer.from(reason);
    this.begin(FrameType.GOAWAY, 0, 0, 8 + text.length);
    this.#word(lastId);
    this.#word(code);
    this.output.append(text);
  }

  #word(value: number): void {
    const at = this.output.reserve(4);
    this.output.bytes.writeUInt32BE(value, at);
  }
}

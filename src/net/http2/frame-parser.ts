// Cuts a client's bytes into frames, and checks all that needs no knowledge of streams (RFC 9113, 4 and 6).
import { ByteQueue } from "./byte-queue.js";
import {
  demand,
  ErrorCode,
  Flag,
  FRAME_HEADER_BYTES,
  FrameType,
  Http2Error,
  PAYLOAD_MAX_BYTES,
} from "./protocol.js";
import { type ClientSettings, readSettings } from "./settings.js";

const PRIORITY_BYTES = 5;
const PING_BYTES = 8;
/** The highest bit of a stream's id and of a window's increment is reserved. */
const LOW_31_BITS = 0x7fff_ffff;
/** A header block cannot be skipped, so one that passes either bound ends the connection. */
export const BLOCK_MAX_BYTES = 64 * 1024;
export const CONTINUATIONS_MAX = 64;

/** Whoever keeps bytes must copy them. */
export interface FrameListener {
  headers(id: number, bytes: Buffer, start: number, end: number, last: boolean): void;
  /** Padding counts for flow control, so `flowBytes` can be more than the data. */
  data(id: number, bytes: Buffer, start: number, end: number, last: boolean, flowBytes: number): void;
  reset(id: number): void;
  windowUpdate(id: number, increment: number): void;
  settings(settings: ClientSettings): void;
  settingsAcknowledged(): void;
  ping(payload: Buffer): void;
  pingAcknowledged(): void;
  /** A frame that means nothing to this server. */
  ignored(): void;
}

interface OpenBlock {
  readonly id: number;
  readonly last: boolean;
  readonly fragments: ByteQueue;
  continuations: number;
}

/** Reads what follows the preface. */
export class FrameParser {
  readonly input = new ByteQueue();
  #block: OpenBlock | undefined;
  #begun = false;

  constructor(private readonly listener: FrameListener) {}

  get heldBytes(): number {
    return this.input.heldBytes + (this.#block?.fragments.heldBytes ?? 0);
  }

  /** Passes on frames until they come to `sliceBytes`, and returns whether more may be ready. */
  parse(sliceBytes: number): boolean {
    const { input } = this;
    for (let leftBytes = sliceBytes; input.length >= FRAME_HEADER_BYTES; ) {
      if (leftBytes <= 0) return true;
      const { bytes, start } = input;
      const lengthAndType = bytes.readUInt32BE(start);
      const length = lengthAndType >>> 8;
      const type = lengthAndType & 0xff;
      if (length > PAYLOAD_MAX_BYTES) throw new Http2Error(ErrorCode.FRAME_SIZE, "a frame is over 16 KiB");
      const frameBytes = FRAME_HEADER_BYTES + length;
      if (input.length < frameBytes) break;
      input.skip(frameBytes);
      const id = bytes.readInt32BE(start + 5) & LOW_31_BITS;
      this.#frame(type, bytes[start + 4] ?? 0, id, bytes, start + FRAME_HEADER_BYTES, length);
      // Settings are short, but may concern every stream.
      leftBytes -= type === FrameType.SETTINGS ? sliceBytes : frameBytes;
    }
    return false;
  }

  #frame(type: number, flags: number, id: number, bytes: Buffer, at: number, length: number): void {
    const { listener } = this;
    const acknowledges = (flags & Flag.ACK) !== 0;
    demand(this.#begun || (type === FrameType.SETTINGS && !acknowledges), "the first frame is not SETTINGS");
    this.#begun = true;
    if (this.#block) {
      demand(type === FrameType.CONTINUATION && id === this.#block.id, "a header block was interrupted");
      this.#continue(this.#block, flags, bytes, at, at + length);
      return;
    }
    switch (type) {
      case FrameType.DATA:
      case FrameType.HEADERS:
        demand(id !== 0, "DATA or HEADERS names no stream");
        this.#content(type, flags, id, bytes, at, length);
        break;
      case FrameType.PRIORITY:
        demand(id !== 0, "PRIORITY names no stream");
        demandSize(length === PRIORITY_BYTES);
        listener.ignored();
        break;
      case FrameType.RST_STREAM:
        demand(id !== 0, "RST_STREAM names no stream");
        demandSize(length === 4);
        listener.reset(id);
        break;
      case FrameType.SETTINGS:
        demand(id === 0, "SETTINGS names a stream");
        demandSize(acknowledges ? length === 0 : length % 6 === 0);
        if (acknowledges) listener.settingsAcknowledged();
        else listener.settings(readSettings(bytes.subarray(at, at + length)));
        break;
      case FrameType.PING:
        demand(id === 0, "PING names a stream");
        demandSize(length === PING_BYTES);
        if (acknowledges) listener.pingAcknowledged();
        else listener.ping(bytes.subarray(at, at + length));
        break;
      case FrameType.GOAWAY:
        demand(id === 0, "GOAWAY names a stream");
        demandSize(length >= 8);
        // It only forbids streams that the server would open.
        listener.ignored();
        break;
      case FrameType.WINDOW_UPDATE:
        demandSize(length === 4);
        listener.windowUpdate(id, bytes.readInt32BE(at) & LOW_31_BITS);
        break;
      default:
        demand(type !== FrameType.PUSH_PROMISE, "a client cannot push");
        demand(type !== FrameType.CONTINUATION, "CONTINUATION continues nothing");
        listener.ignored();
    }
  }

  #content(type: number, flags: number, id: number, bytes: Buffer, at: number, length: number): void {
    const padded = (flags & Flag.PADDED) !== 0;
    const prioritized = type === FrameType.HEADERS && (flags & Flag.PRIORITY) !== 0;
    const start = at + (padded ? 1 : 0) + (prioritized ? PRIORITY_BYTES : 0);
    demandSize(start <= at + length);
    const end = at + length - (padded ? (bytes[at] ?? 0) : 0);
    demand(start <= end, "a frame's padding is longer than the frame");
    const last = (flags & Flag.END_STREAM) !== 0;
    if (type === FrameType.DATA) {
      this.listener.data(id, bytes, start, end, last, length);
    } else if (flags & Flag.END_HEADERS) {
      this.listener.headers(id, bytes, start, end, last);
    } else {
      this.#block = { id, last, fragments: new ByteQueue(), continuations: 0 };
      this.#block.fragments.append(bytes, start, end);
    }
  }

  #continue(block: OpenBlock, flags: number, bytes: Buffer, start: number, end: number): void {
    const { id, last, fragments } = block;
    if (++block.continuations > CONTINUATIONS_MAX || fragments.length + end - start > BLOCK_MAX_BYTES) {
      throw new Http2Error(ErrorCode.ENHANCE_YOUR_CALM, "a header block is too long");
    }
    fragments.append(bytes, start, end);
    if (!(flags & Flag.END_HEADERS)) return;
    this.#block = undefined;
    this.listener.headers(id, fragments.bytes, fragments.start, fragments.end, last);
  }
}

function demandSize(right: boolean): void {
  if (!right) throw new Http2Error(ErrorCode.FRAME_SIZE, "a frame has the wrong size for its type");
}

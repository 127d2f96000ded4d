// The server's side of one HTTP/2 connection: bytes in, bytes out, with no socket, timer or clock (RFC 9113, 5).
import { mark } from "../../base/coverage.js";
import { type FrameListener, FrameParser } from "./frame-parser.js";
import { FrameWriter } from "./frame-writer.js";
import { type Head, HeadReader, type RequestHead } from "./head-reader.js";
import { demand, ErrorCode, FrameType, Http2Error, WINDOW_INITIAL_BYTES } from "./protocol.js";
import { Sender } from "./sender.js";
import { type ClientSettings, encodeSettings, type ServerSettings } from "./settings.js";
import { Stream, type StreamListener } from "./stream.js";

/** Frames that do nothing, with no request or `forgive` between them. */
export const IDLE_FRAMES_MAX = 10_000;
/** Headers and resets have no flow control, so only this bounds them for a client that does not read. */
export const OUTPUT_MAX_BYTES = 16 * 1024 * 1024;
const NOTHING = new Uint8Array(0);
const PROBE = new Uint8Array(8);

export interface SessionHost<Listener extends StreamListener> {
  /** Must give the stream a listener, or finish it. */
  request(stream: Stream<Listener>, head: RequestHead | "too large" | "too many"): void;
  /** There may be something for `takeOutput`, which must not be called from within this. */
  wake(): void;
}

export class Session<Listener extends StreamListener> implements FrameListener {
  readonly streams = new Map<number, Stream<Listener>>();
  readonly parser = new FrameParser(this);
  readonly sender: Sender;
  /** Why the connection must close. Nothing more is read, and the output ends with the reason. */
  fault: Http2Error | undefined;
  awaitsPong = false;
  readonly #writer: FrameWriter;
  readonly #heads: HeadReader;
  #lastId = 0;
  /** The last stream that is served, once the client has been told to go away. */
  #finalId: number | undefined;
  #receivedBytes = 0;
  #idleFrames = 0;
  #knowsSettings = false;

  constructor(
    private readonly own: ServerSettings,
    private readonly host: SessionHost<Listener>,
  ) {
    this.#heads = new HeadReader(own.headersMaxBytes);
    this.#writer = new FrameWriter(() => host.wake());
    this.sender = new Sender(this.#writer, (stream) => {
      // A client that is still sending is told to stop.
      if (stream.requestEnded) this.#close(stream);
      else this.#reset(stream, ErrorCode.NONE);
    });
    this.#writer.control(FrameType.SETTINGS, 0, encodeSettings(own));
    this.#writer.windowUpdate(0, own.connectionWindowBytes - WINDOW_INITIAL_BYTES);
  }

  /** Beside what its streams hold. */
  get heldBytes(): number {
    return this.parser.heldBytes + this.#writer.output.heldBytes;
  }

  get hasOutput(): boolean {
    return this.#writer.output.length > 0 || this.sender.ready;
  }

  /** Whether the connection is to close after its output. */
  get over(): boolean {
    return this.#finalId !== undefined && this.streams.size === 0;
  }

  /** Acts on about so much of the parser's input, and returns whether more may be ready. */
  read(sliceBytes: number): boolean {
    if (this.fault) return false;
    try {
      const bounded = this.#writer.output.length <= OUTPUT_MAX_BYTES;
      demand(bounded, "too many answers are unread", ErrorCode.ENHANCE_YOUR_CALM);
      return this.parser.parse(sliceBytes);
    } catch (error) {
      if (!(error instanceof Http2Error)) throw error;
      this.fault = error;
      this.#finalId ??= this.#lastId;
      this.#writer.goAway(this.#finalId, error.code, error.message);
      this.abort();
      return false;
    }
  }

  takeOutput(): Buffer {
    this.sender.pump();
    return this.#writer.take();
  }

  /** Renews the client's window, unless the stream is paused. Small amounts are saved up. */
  replenishWindow(stream: Stream): void {
    if (stream.receivedBytes < this.own.streamWindowBytes / 2) return;
    if (stream.paused || stream.requestEnded || stream.closed) return;
    this.#writer.windowUpdate(stream.id, stream.receivedBytes);
    stream.receivedBytes = 0;
  }

  probe(): void {
    this.awaitsPong = true;
    if (!this.over) this.#writer.control(FrameType.PING, 0, PROBE);
  }

  /** To be called now and then, so that a long life does not add up to a flood. */
  forgive(): void {
    this.#idleFrames = 0;
  }

  /** Takes no more requests. */
  goAway(): void {
    if (this.#finalId !== undefined) return;
    this.#finalId = this.#lastId;
    this.#writer.goAway(this.#finalId, ErrorCode.NONE, "");
  }

  /** Closes every stream without a word to the client. */
  abort(): void {
    for (const stream of this.streams.values()) this.#close(stream);
  }

  headers(id: number, bytes: Buffer, start: number, end: number, last: boolean): void {
    demand(id % 2 === 1, "a client's stream has an even id");
    const head = this.#heads.read(bytes, start, end);
    if (id > this.#lastId) {
      this.#open(id, head, last);
      return;
    }
    const stream = this.streams.get(id);
    if (!stream) demand(typeof head === "string", "a new stream's id is not the highest");
    else if (stream.requestEnded) this.#reset(stream, ErrorCode.STREAM_CLOSED);
    else if (head !== "trailers" || !last) this.#reset(stream, ErrorCode.PROTOCOL);
    else this.#endRequest(stream);
  }

  data(id: number, bytes: Buffer, start: number, end: number, last: boolean, flowBytes: number): void {
    const stream = this.#find(id);
    if (start === end && !last) this.ignored();
    // Streams account for what they keep, so this window is renewed at once, and cannot be overrun.
    this.#receivedBytes += flowBytes;
    if (this.#receivedBytes >= this.own.connectionWindowBytes / 2) {
      this.#writer.windowUpdate(0, this.#receivedBytes);
      this.#receivedBytes = 0;
    }
    if (!stream) return;
    stream.receivedBytes += flowBytes;
    if (stream.promisedBytes !== undefined) stream.promisedBytes -= end - start;
    if (stream.requestEnded) {
      this.#reset(stream, ErrorCode.STREAM_CLOSED);
    } else if (stream.receivedBytes > this.own.streamWindowBytes) {
      this.#reset(stream, ErrorCode.FLOW_CONTROL);
    } else if ((stream.promisedBytes ?? 0) < 0) {
      this.#reset(stream, ErrorCode.PROTOCOL);
    } else {
      if (start < end) stream.listener?.data(bytes, start, end);
      if (last) this.#endRequest(stream);
      else this.replenishWindow(stream);
    }
  }

  reset(id: number): void {
    const stream = this.#find(id);
    if (stream) this.#close(stream);
  }

  windowUpdate(id: number, increment: number): void {
    if (id === 0) {
      demand(increment > 0, "a window was widened by nothing");
      this.sender.widenConnection(increment);
      return;
    }
    const stream = this.#find(id);
    if (!stream) return;
    if (increment === 0) this.#reset(stream, ErrorCode.PROTOCOL);
    else if (!this.sender.widen(stream, increment)) this.#reset(stream, ErrorCode.FLOW_CONTROL);
  }

  settings({ tableMaxBytes, streamWindowBytes }: ClientSettings): void {
    this.ignored();
    this.#writer.encoder.limitTable(tableMaxBytes);
    if (streamWindowBytes !== undefined)
      this.sender.setStreamWindow(streamWindowBytes, this.streams.values());
    this.#writer.acknowledge(FrameType.SETTINGS, NOTHING);
  }

  settingsAcknowledged(): void {
    this.ignored();
    this.#knowsSettings = true;
  }

  ping(payload: Buffer): void {
    this.#writer.acknowledge(FrameType.PING, payload);
  }

  pingAcknowledged(): void {
    this.ignored();
    this.awaitsPong = false;
  }

  ignored(): void {
    demand(++this.#idleFrames <= IDLE_FRAMES_MAX, "too many frames do nothing", ErrorCode.ENHANCE_YOUR_CALM);
  }

  #open(id: number, head: Head, last: boolean): void {
    this.#lastId = id;
    const full = this.streams.size >= this.own.streamsMax;
    if (head === "malformed" || head === "trailers") {
      mark("http2: reset a malformed request");
      this.#writer.reset(id, ErrorCode.PROTOCOL);
    } else if (this.#finalId !== undefined || (full && !this.#knowsSettings)) {
      // The client could not know, and this code lets it repeat the request.
      this.#writer.reset(id, ErrorCode.REFUSED_STREAM);
    } else {
      const stream = new Stream<Listener>(id);
      if (head !== "too large") stream.promisedBytes = head.contentLength;
      this.streams.set(id, stream);
      this.#idleFrames = 0;
      stream.requestEnded = last;
      this.host.request(stream, full ? "too many" : head);
      if (last) this.#endRequest(stream);
    }
  }

  /** Nothing, if it is closed: the client may have sent the frame before it knew. */
  #find(id: number): Stream | undefined {
    demand(id <= this.#lastId && id % 2 === 1, "a frame is for a stream that was never opened");
    return this.streams.get(id);
  }

  #endRequest(stream: Stream): void {
    if (stream.closed) return;
    stream.requestEnded = true;
    if (stream.promisedBytes) this.#reset(stream, ErrorCode.PROTOCOL);
    else stream.listener?.requestEnded();
  }

  #reset(stream: Stream, code: number): void {
    this.#writer.reset(stream.id, code);
    this.#close(stream);
  }

  #close(stream: Stream): void {
    stream.closed = true;
    this.streams.delete(stream.id);
    this.sender.forget(stream);
    stream.listener?.closed();
    if (this.over) this.host.wake();
  }
}

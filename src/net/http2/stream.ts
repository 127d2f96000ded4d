import type { ByteQueue } from "./byte-queue.js";
import type { EncodedField } from "./header-encoder.js";

/** Whoever answers a request. */
export interface StreamListener {
  /** Takes a piece of the body, and copies what it keeps. */
  data(bytes: Buffer, start: number, end: number): void;
  requestEnded(): void;
  /** All that had to wait has been sent. */
  drained(): void;
  /** The response is complete, or the stream was reset, or the connection is over. Comes once, and last. */
  closed(): void;
}

/** The state of one request and its response. */
export class Stream<Listener extends StreamListener = StreamListener> {
  listener: Listener | undefined = undefined;
  closed = false;

  requestEnded = false;
  /** While true, the client's window is not renewed. */
  paused = false;
  /** How much of its window the client has used. */
  receivedBytes = 0;
  /** What `content-length` still promises. */
  promisedBytes: number | undefined = undefined;

  /** The window for sending, less the client's initial one, which it may change at any time. */
  creditBytes = 0;
  /** What waits for a window or for the socket. Neither the list nor any of its pieces is empty. */
  unsent: ByteQueue[] | undefined = undefined;
  /** To follow `unsent`. */
  trailers: readonly EncodedField[] | undefined = undefined;

  constructor(readonly id: number) {}
}

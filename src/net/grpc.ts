// gRPC's status codes and message framing, shared by the client and the server.

export const Status = {
  OK: 0,
  CANCELLED: 1,
  UNKNOWN: 2,
  INVALID_ARGUMENT: 3,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  FAILED_PRECONDITION: 9,
  ABORTED: 10,
  OUT_OF_RANGE: 11,
  UNIMPLEMENTED: 12,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  DATA_LOSS: 15,
  UNAUTHENTICATED: 16,
} as const;

/** A call that ended with a status other than OK. */
export class GrpcError extends Error {
  override readonly name = "GrpcError";

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** One byte that says whether the message is compressed, then its length. */
export const PREFIX_BYTES = 5;

export function frame(message: Uint8Array): Buffer {
  const framed = Buffer.allocUnsafe(PREFIX_BYTES + message.length);
  framed[0] = 0;
  framed.writeUInt32BE(message.length, 1);
  framed.set(message, PREFIX_BYTES);
  return framed;
}

/** Cuts a byte stream into messages. It holds only bytes that really arrived, whatever a prefix claims. */
export class FrameReader {
  readonly #messageMaxBytes: number;
  #chunks: Buffer[] = [];
  #heldBytes = 0;
  #neededBytes = PREFIX_BYTES;

  constructor(messageMaxBytes: number) {
    this.#messageMaxBytes = messageMaxBytes;
  }

  /** Whether the stream stands in the middle of a message. */
  get partial(): boolean {
    return this.#heldBytes > 0;
  }

  /** Returns the messages that this chunk completes. After a `GrpcError` the stream is of no more use. */
  push(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#heldBytes += chunk.length;
    if (this.#heldBytes < this.#neededBytes) return [];

    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks, this.#heldBytes);
    const messages: Buffer[] = [];
    let offset = 0;
    for (;;) {
      const leftBytes = bytes.length - offset;
      this.#neededBytes =
        PREFIX_BYTES + (leftBytes < PREFIX_BYTES ? 0 : messageLengthAt(bytes, offset, this.#messageMaxBytes));
      if (leftBytes < this.#neededBytes) break;
      messages.push(bytes.subarray(offset + PREFIX_BYTES, offset + this.#neededBytes));
      offset += this.#neededBytes;
    }
    this.#heldBytes = bytes.length - offset;
    this.#chunks = this.#heldBytes > 0 ? [bytes.subarray(offset)] : [];
    return messages;
  }
}

/** Reads a prefix. Throws a `GrpcError` if its message cannot be taken. */
export function messageLengthAt(bytes: Buffer, offset: number, messageMaxBytes: number): number {
  if (bytes[offset] !== 0) {
    throw new GrpcError(
      Status.UNIMPLEMENTED,
      "grpc: compressed messages are not supported; turn compression off",
    );
  }
  const length = bytes.readUInt32BE(offset + 1);
  if (length > messageMaxBytes) {
    throw new GrpcError(
      Status.RESOURCE_EXHAUSTED,
      `grpc: received message larger than max (${length} vs. ${messageMaxBytes})`,
    );
  }
  return length;
}

/** Escapes a status text for the `grpc-message` header, which takes printable ASCII alone. */
export function encodeStatusText(text: string): string {
  return text.replace(/[^\x20-\x24\x26-\x7e]+/gu, (run) =>
    Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

export function decodeStatusText(header: string): string {
  return header.replace(/(?:%[0-9a-f]{2})+/gi, (run) =>
    Buffer.from(run.replaceAll("%", ""), "hex").toString(),
  );
}

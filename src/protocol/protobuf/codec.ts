import { type Decoding, Reader } from "./reader.js";
import { Writer } from "./writer.js";

/**
 * Between one kind of message and its bytes, with the results of protobuf-es's `toBinary` and `fromBinary` but no
 * descriptor. The build generates one for each message: `PutRequestCodec` in `generated/etcd_codec.ts`, and so on.
 */
export interface Codec<Shape, Init = Shape> {
  /** Fields may be left out, at any depth. The result shares its `buffer` with others of this kind. */
  encode(message: Init): Uint8Array;
  /** Throws if the bytes are malformed. Fields of bytes share their memory. */
  decode(bytes: Uint8Array, decoding?: Decoding): Shape;
}

export function codec<Shape, Init>(
  read: (reader: Reader) => Shape,
  write: (writer: Writer, message: Init) => void,
): Codec<Shape, Init> {
  // One to a kind, so that a log entry, which is kept, holds no response's memory.
  let writer: Writer | undefined;
  return {
    encode(message) {
      writer ??= new Writer();
      writer.begin();
      write(writer, message);
      return writer.finish();
    },
    decode: (bytes, decoding) => read(new Reader(bytes, decoding)),
  };
}

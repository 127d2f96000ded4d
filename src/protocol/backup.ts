// The backup file, as docs/internals/formats.md lays it out. It passes through gRPC unchanged, so it is a wire format too.
import { createHash } from "node:crypto";
import { toBinary } from "@bufbuild/protobuf";
import { assert } from "../base/assert.js";
import { type BackupSummary, BackupSummarySchema } from "./generated/backup_pb.js";

export const BACKUP_FORMAT = 1;
export const FIRST_LINE = Buffer.from(`tenure backup format ${BACKUP_FORMAT}\n`);
export const SIZE_BYTES = 4;
export const FRAME_MAX_BYTES = 64 * 2 ** 20;
/** etcdctl keeps a download only if it is whole blocks and then a SHA-256. */
export const BLOCK_BYTES = 512;
export const CHECKSUM_BYTES = 32;

/** A backup that could not be taken, read or restored. The message gives the cause and the next step. */
export class BackupError extends Error {
  override readonly name = "BackupError";
  readonly kind = "backup";
}

/** Where a backup's bytes go. Either call may throw, to give up. */
export interface BackupSink {
  write(bytes: Uint8Array): void;
  /** Drops all that was written. */
  restart(): void;
}

/** Each call returns the next bytes of the file. */
export class BackupEncoder {
  readonly #hash = createHash("sha256");
  #bytes = 0;

  get bytes(): number {
    return this.#bytes;
  }

  /** Takes a chunk of the state, and does not look inside it. */
  add(chunk: Uint8Array): Buffer {
    assert(chunk.length > 0 && chunk.length <= FRAME_MAX_BYTES, "a chunk fits one frame");
    return this.#emit(this.#bytes === 0 ? [FIRST_LINE, ...frame(chunk)] : frame(chunk));
  }

  finish(summary: BackupSummary): Buffer {
    assert(this.#bytes > 0, "a state has a chunk");
    const end = this.#emit([...frame(new Uint8Array()), ...frame(toBinary(BackupSummarySchema, summary))]);
    const padding = this.#emit([Buffer.alloc((BLOCK_BYTES - (this.#bytes % BLOCK_BYTES)) % BLOCK_BYTES)]);
    return Buffer.concat([end, padding, this.#hash.digest()]);
  }

  #emit(parts: readonly Uint8Array[]): Buffer {
    const bytes = Buffer.concat(parts);
    this.#hash.update(bytes);
    this.#bytes += bytes.length;
    return bytes;
  }
}

function frame(payload: Uint8Array): Uint8Array[] {
  const size = Buffer.alloc(SIZE_BYTES);
  size.writeUInt32LE(payload.length);
  return [size, payload];
}

/** etcd's snapshot is its database file, which has bbolt's magic number after the first page's header. */
export function isEtcdSnapshot(opening: Uint8Array): boolean {
  return Buffer.from(opening.subarray(16, 20)).toString("hex") === "edda0ced";
}

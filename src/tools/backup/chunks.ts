import { create, toBinary } from "@bufbuild/protobuf";
import { BackupEncoder, type BackupSink } from "../../protocol/backup.js";
import type { BackupSummary } from "../../protocol/generated/backup_pb.js";
import type { KeyValue } from "../../protocol/generated/mvcc_pb.js";
import { type StateChunk, StateChunkSchema, StateLeaseSchema } from "../../protocol/generated/snapshot_pb.js";

const CHUNK_BYTES = 256 * 1024;
const RECORD_BYTES = 64;

export function bytesOf({ key, value }: KeyValue): number {
  return RECORD_BYTES + key.length + value.length;
}

/** A state that is compacted to its revision, in the chunks that a member loads. */
export class Chunks {
  readonly #encoder = new BackupEncoder();
  #chunk: StateChunk;
  #bytes = 0;

  constructor(
    private readonly revision: bigint,
    private readonly sink: BackupSink,
  ) {
    this.#chunk = create(StateChunkSchema, { revisions: { revision, compactRevision: revision } });
  }

  addLease(id: bigint, ttlSeconds: bigint): void {
    this.#chunk.leases.push(create(StateLeaseSchema, { id, ttlSeconds }));
    this.#added(RECORD_BYTES);
  }

  addKey(record: KeyValue): void {
    this.#chunk[record.modRevision < this.revision ? "keys" : "changes"].push(record);
    this.#added(bytesOf(record));
  }

  finish(summary: BackupSummary): void {
    this.#chunk.last = true;
    this.#flush();
    this.sink.write(this.#encoder.finish(summary));
  }

  #added(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes >= CHUNK_BYTES) this.#flush();
  }

  #flush(): void {
    this.sink.write(this.#encoder.add(toBinary(StateChunkSchema, this.#chunk)));
    this.#chunk = create(StateChunkSchema, { sequence: this.#chunk.sequence + 1 });
    this.#bytes = 0;
  }
}

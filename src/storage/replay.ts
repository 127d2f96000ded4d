// Reads the log back. It changes nothing on disk.
import { mark } from "../base/coverage.js";
import type { SegmentListing } from "../protocol/generated/storage_pb.js";
import type { Entry, Position } from "../raft/durable.js";
import type { Directory } from "./directory.js";
import { Damage, decoding, placed } from "./errors.js";
import { segmentName } from "./names.js";
import { type Batch, decodeRecord, hasRecordAfter } from "./record.js";
import { Segment } from "./segment.js";

/** Throws at an entry whose data it cannot read. */
export type EntryCheck = (entry: Entry) => void;

export class Replay {
  /** The snapshot's position, or the start of all logs. */
  readonly base: Position;
  readonly segments: Segment[] = [];
  /** All after the base. */
  readonly entries: Entry[] = [];
  bytesAfterBase = 0;
  /** What a crash left of a record that was never acknowledged. */
  torn: { file: string; offset: number; bytes: number } | undefined;
  readonly #directory: Directory;
  readonly #check: EntryCheck | undefined;
  #commitIndex: number;
  /** Whether the log so far passes through the base. If it does not, it is void. */
  #attached = false;
  /** The last record, if nothing shows that its sync succeeded. It is left out of its segment. */
  #unproven: Batch | undefined;

  constructor(directory: Directory, base: Position, commitIndex: number, check?: EntryCheck) {
    this.#directory = directory;
    this.#check = check;
    this.base = { index: base.index, term: base.term };
    this.#commitIndex = Math.max(base.index, commitIndex);
  }

  get commitIndex(): number {
    return Math.min(this.#commitIndex, this.base.index + this.entries.length);
  }

  /**
   * The record that must open the next segment. An unproven record is written again, not just synced:
   * after a failed sync the page cache can hold bytes that the kernel no longer means to store.
   */
  get opening(): Batch {
    if (this.#attached && this.#unproven !== undefined) return this.#unproven;
    return { previous: this.entries.at(-1) ?? this.base, entries: [], commitIndex: this.commitIndex };
  }

  async read(listings: readonly SegmentListing[]): Promise<void> {
    for (const listing of listings) await this.#readSegment(listing, listing === listings.at(-1));
    if (!this.#attached && listings.length > 0) mark("storage: the snapshot made the log void");
  }

  async #readSegment({ sequence, salt, sealedBytes }: SegmentListing, isLast: boolean): Promise<void> {
    const name = segmentName(sequence);
    const sealed = Number(sealedBytes);
    const whole = await this.#directory.readWhole(name);
    if (whole.length < sealed)
      this.#refuse(name, `has ${whole.length} bytes, but ${sealed} were synced`, whole.length);
    const bytes = isLast ? whole : whole.subarray(0, sealed);
    const segment = new Segment(Number(sequence), salt);
    this.segments.push(segment);
    let offset = 0;
    let record = this.#recordAt(name, bytes, salt, offset);
    while (record !== undefined) {
      const { batch, end } = record;
      if (!this.#apply(batch))
        this.#refuse(name, `has a record at byte ${offset} that does not follow on`, offset);
      if (batch.entries.length > 0 && this.entries.length > 0) this.bytesAfterBase += end - offset;
      record = this.#recordAt(name, bytes, salt, end);
      if (record === undefined && end > sealed) this.#unproven = batch;
      else segment.add(batch, end - offset);
      offset = end;
    }
    if (offset === bytes.length) return;
    if (offset < sealed || hasRecordAfter(bytes, salt, offset)) {
      this.#refuse(name, `has a bad record at byte ${offset}, in data that was synced`, offset);
    }
    // Room that the file had made for later records.
    if (bytes.subarray(offset).every((byte) => byte === 0)) return;
    this.torn = { file: `${this.#directory.path}/${name}`, offset, bytes: bytes.length - offset };
  }

  #recordAt(name: string, bytes: Buffer, salt: bigint, offset: number): ReturnType<typeof decodeRecord> {
    try {
      const record = decodeRecord(bytes, salt, offset);
      decoding(() => record?.batch.entries.forEach((entry) => void this.#check?.(entry)));
      return record;
    } catch (error) {
      throw placed(error, this.#directory.path, name, offset);
    }
  }

  /** Returns false if the batch cannot have come after those before it. */
  #apply({ previous, entries, commitIndex }: Batch): boolean {
    const kept = previous.index - this.base.index;
    if (kept <= 0) {
      this.#attached = (kept === 0 ? previous : entries[-kept - 1])?.term === this.base.term;
    } else if (this.#attached && this.entries[kept - 1]?.term !== previous.term) return false;
    this.entries.length = this.#attached ? Math.max(0, kept) : 0;
    this.#commitIndex = Math.max(this.#commitIndex, commitIndex);
    if (!this.#attached) return true;
    for (const { index, term, kind, data } of entries.slice(Math.max(0, -kept))) {
      // A copy, or one small value would keep its whole segment in memory.
      this.entries.push({ index, term, kind, data: new Uint8Array(data) });
    }
    return true;
  }

  #refuse(name: string, fault: string, offset: number): never {
    throw new Damage(this.#directory.path, name, fault, offset);
  }
}

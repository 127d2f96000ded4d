import { assert, present } from "../base/assert.js";
import { type Random, randomId } from "../base/random.js";
import type { Entry, Position, Write } from "../raft/durable.js";
import type { Directory } from "./directory.js";
import type { DiskFile } from "./disk.js";
import { segmentName } from "./names.js";
import { type Batch, encodeRecord, inRecords } from "./record.js";
import type { Replay } from "./replay.js";
import { Segment } from "./segment.js";
import { type MemoryLog, Tail } from "./tail.js";
import { Terms } from "./terms.js";

/** A record is encoded in one go, while requests wait. */
export const REWRITE_RECORD_BYTES = 2 ** 20;

export interface LogOptions {
  readonly directory: Directory;
  readonly random: Random;
  readonly segmentBytes: number;
}

/** Appends to the log. All that it shows is durable, so a manifest may be made from it at any moment. */
export class Log {
  readonly #options: LogOptions;
  /** In order of sequence. Only the last is open, as `#file`, and it is never dropped. */
  #segments: Segment[];
  /** No sequence is used twice, so a new segment never takes the name of a listed one. */
  #lastSequence: number;
  #terms: Terms;
  #tail: Tail;
  #file: DiskFile | undefined;
  /** Never falls, and rises only once the entries up to it are synced. */
  #commitIndex: number;
  #appendedBytes: number;

  /** Goes on in a new segment, which counts once a manifest lists it. Old ones are never written again. */
  static async start(options: LogOptions, replay: Replay, lastSequence: number): Promise<Log> {
    const log = new Log(options, replay, lastSequence);
    await log.#startSegment(replay.opening);
    return log;
  }

  private constructor(options: LogOptions, replay: Replay, lastSequence: number) {
    this.#lastSequence = lastSequence;
    this.#options = options;
    this.#segments = replay.segments;
    this.#terms = new Terms(replay.base);
    this.#terms.replace(replay.entries);
    this.#tail = new Tail(replay.base.index);
    this.#tail.replace(replay.entries, replay.commitIndex);
    this.#commitIndex = replay.commitIndex;
    this.#appendedBytes = replay.bytesAfterBase;
  }

  get segments(): readonly Segment[] {
    return this.#segments;
  }

  get commitIndex(): number {
    return this.#commitIndex;
  }

  /** Only grows. It starts from what recovery found after the snapshot. */
  get appendedBytes(): number {
    return this.#appendedBytes;
  }

  /** Resolves to true if it began a segment. Then the write counts only once a manifest lists that. */
  async append({ restartAfter, entries, commitIndex }: Write): Promise<boolean> {
    if (restartAfter !== undefined) {
      this.#terms = new Terms(restartAfter);
      this.#tail = new Tail(restartAfter.index);
    }
    this.#tail.replace(entries, commitIndex);
    const previous = this.#terms.replace(entries);
    const batch = { previous, entries, commitIndex: Math.min(commitIndex, this.#terms.lastIndex) };
    const segment = present(this.#segments.at(-1), "the log has a segment");
    const changes = entries.length > 0 || restartAfter !== undefined;
    const rolls = changes && segment.bytes >= this.#options.segmentBytes;
    if (changes) {
      const bytes = await (rolls ? this.#startSegment(batch) : this.#extend(segment, batch));
      this.#appendedBytes += bytes;
    }
    this.#commitIndex = Math.max(this.#commitIndex, batch.commitIndex);
    return rolls;
  }

  /** What the disk holds after a committed position, if memory can tell. */
  entriesAfter(position: Position, memory: MemoryLog): Entry[] | undefined {
    return this.#tail.after(position, memory);
  }

  /** Writes those entries to new segments, so that beside a snapshot at the position no other is needed. */
  async rewrite({ index, term }: Position, entries: readonly Entry[]): Promise<void> {
    this.#terms = new Terms({ index, term });
    let segment: Segment | undefined;
    for (const part of inRecords(entries, REWRITE_RECORD_BYTES)) {
      const previous = this.#terms.replace(part);
      const batch = {
        previous,
        entries: part,
        commitIndex: Math.min(this.#commitIndex, this.#terms.lastIndex),
      };
      this.#appendedBytes += await (segment && segment.bytes < this.#options.segmentBytes
        ? this.#extend(segment, batch)
        : this.#startSegment(batch));
      segment = this.#segments.at(-1);
    }
  }

  /** To be called once a manifest with this snapshot and without these segments is durable. */
  forget(segments: readonly Segment[], snapshotIndex: number): void {
    assert(!segments.some((each) => each === this.#segments.at(-1)), "the open segment is kept");
    this.#segments = this.#segments.filter((segment) => !segments.includes(segment));
    this.#terms.forgetBefore(snapshotIndex);
  }

  async #extend(segment: Segment, batch: Batch): Promise<number> {
    const file = present(this.#file, "the last segment is open");
    const record = encodeRecord(batch, segment.salt, segment.bytes);
    await file.write(segment.bytes, record);
    await file.sync();
    segment.add(batch, record.length);
    return record.length;
  }

  async #startSegment(batch: Batch): Promise<number> {
    const { directory, random } = this.#options;
    const segment = new Segment(++this.#lastSequence, randomId(random));
    await this.#file?.close();
    this.#file = await directory.create(segmentName(segment.sequence), "journal");
    const bytes = await this.#extend(segment, batch);
    await directory.sync();
    this.#segments.push(segment);
    return bytes;
  }
}

import type { Batch } from "./record.js";

/** What is known about the durable records of one log file. */
export class Segment {
  readonly sequence: number;
  readonly salt: bigint;
  bytes = 0;
  /** The furthest back that any of its records cuts the log. */
  #lowestIndex = Number.POSITIVE_INFINITY;
  #hasEntries = false;

  constructor(sequence: number, salt: bigint) {
    this.sequence = sequence;
    this.salt = salt;
  }

  /**
   * Those that recovery needs beside a snapshot at the index. A record that cuts the log back to the
   * snapshot or further makes all before it moot. A finished segment without entries only names the
   * position that the next one starts from.
   */
  static needed(segments: readonly Segment[], snapshotIndex: number): Segment[] {
    const first = segments.findLastIndex((segment) => segment.#lowestIndex <= snapshotIndex);
    return segments.filter(
      (segment, at) => at >= first && (segment.#hasEntries || at === segments.length - 1),
    );
  }

  add(batch: Batch, recordBytes: number): void {
    this.bytes += recordBytes;
    this.#lowestIndex = Math.min(this.#lowestIndex, batch.previous.index);
    this.#hasEntries ||= batch.entries.length > 0;
  }
}

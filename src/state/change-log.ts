import { assert, present } from "../base/assert.js";
import { bisect } from "./bisect.js";
import type { Entry } from "./entry.js";

const SEGMENT_LENGTH = 1024;

/** Only ever appended to, because copies of the log share it. */
interface Segment {
  readonly changes: (Entry | undefined)[];
  /** For each change, the bytes of all changes before it. */
  readonly offsetsBytes: number[];
}

/** Changes in the order they were made. Each has a position, which outlasts the dropping of older ones. */
export class ChangeLog {
  /** All but the last are full, and the first has the position `#start`. Revisions never fall along them. */
  #segments: Segment[] = [];
  /** The oldest position that is kept. It only rises, and never past `#end`. */
  #start = 0;
  #end = 0;
  #totalBytes = 0;

  /** The position that the next change will have. */
  get end(): number {
    return this.#end;
  }

  at(position: number): Entry {
    return present(this.#segmentOf(position).changes[position % SEGMENT_LENGTH], "the change is retained");
  }

  /** The position of the first change at or after the revision. */
  positionOf(revision: number): number {
    // Every watch that a write wakes asks for the last change.
    const last = this.#end - 1;
    const start = last > this.#start && this.at(last - 1).modRevision < revision ? last : this.#start;
    return bisect(start, this.#end, (position) => this.at(position).modRevision >= revision);
  }

  /** The bytes of the changes from this position on. */
  bytesFrom(position: number): number {
    if (position === this.#end) return 0;
    const offsetBytes = this.#segmentOf(position).offsetsBytes[position % SEGMENT_LENGTH];
    return this.#totalBytes - present(offsetBytes, "every change has an offset");
  }

  append(change: Entry, bytes: number): void {
    if (this.#end % SEGMENT_LENGTH === 0) this.#segments.push({ changes: [], offsetsBytes: [] });
    const segment = this.#segmentOf(this.#end);
    assert(segment.offsetsBytes.length === this.#end % SEGMENT_LENGTH, "only one copy of a log grows");
    segment.changes.push(change);
    segment.offsetsBytes.push(this.#totalBytes);
    this.#totalBytes += bytes;
    this.#end++;
  }

  dropBefore(position: number): void {
    assert(position <= this.#end, "only changes that were made are dropped");
    if (position <= this.#start) return;
    this.#segments.splice(0, this.#indexOf(position));
    this.#start = position;
    const first = this.#segments[0];
    if (first === undefined) return;
    const changes = first.changes.slice().fill(undefined, 0, position % SEGMENT_LENGTH);
    this.#segments[0] = { changes, offsetsBytes: first.offsetsBytes };
  }

  /** Costs one word for each segment. Afterwards only one of the two logs may be appended to. */
  clone(): ChangeLog {
    const copy = new ChangeLog();
    copy.#segments = this.#segments.slice();
    copy.#start = this.#start;
    copy.#end = this.#end;
    copy.#totalBytes = this.#totalBytes;
    return copy;
  }

  #indexOf(position: number): number {
    return Math.floor(position / SEGMENT_LENGTH) - Math.floor(this.#start / SEGMENT_LENGTH);
  }

  #segmentOf(position: number): Segment {
    return present(this.#segments[this.#indexOf(position)], "the position is in the log");
  }
}

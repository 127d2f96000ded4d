import type { Entry, Position } from "../raft/durable.js";

/** The log in memory. Only its committed entries are sure to be those on disk. */
export interface MemoryLog {
  readonly appliedIndex: number;
  holds(position: Position): boolean;
  checkedAfter(index: number, maxBytes: number, throughIndex: number): Entry[];
}

/** The entries on disk that are not known to be committed, which memory may have replaced since. */
export class Tail {
  /** The index that they follow. */
  #afterIndex: number;
  #entries: readonly Entry[] = [];

  constructor(afterIndex: number) {
    this.#afterIndex = afterIndex;
  }

  /** Takes the entries as a Write does. */
  replace(entries: readonly Entry[], commitIndex: number): void {
    const firstIndex = entries[0]?.index ?? Number.POSITIVE_INFINITY;
    this.#afterIndex = Math.min(this.#afterIndex, firstIndex - 1);
    const all = this.#entries.slice(0, firstIndex - 1 - this.#afterIndex).concat(entries);
    const committed = Math.min(all.length, Math.max(0, commitIndex - this.#afterIndex));
    this.#entries = all.slice(committed);
    this.#afterIndex += committed;
  }

  /** All that the disk holds after a committed position, unless a part of that is no longer in memory. */
  after(position: Position, log: MemoryLog): Entry[] | undefined {
    const skipped = position.index - this.#afterIndex;
    if (!log.holds(position)) return undefined;
    if (skipped > 0) {
      return this.#entries[skipped - 1]?.term === position.term ? this.#entries.slice(skipped) : undefined;
    }
    return log.checkedAfter(position.index, Number.POSITIVE_INFINITY, this.#afterIndex).concat(this.#entries);
  }
}

import { assert } from "../base/assert.js";
import type { Entry, Position } from "../raft/durable.js";

/** The term of every entry in the log, kept as the positions at which it changes. */
export class Terms {
  /** Their indexes rise, and none is past `#lastIndex`. */
  readonly #changes: Position[];
  #lastIndex: number;

  /** An empty log that goes on after the position. */
  constructor({ index, term }: Position) {
    this.#changes = [{ index, term }];
    this.#lastIndex = index;
  }

  get lastIndex(): number {
    return this.#lastIndex;
  }

  /** Takes the entries as a Write does, and returns the position that they follow. */
  replace(entries: readonly Entry[]): Position {
    const index = entries[0] === undefined ? this.#lastIndex : entries[0].index - 1;
    assert(index >= 0 && index <= this.#lastIndex, "a write leaves no gap in the log");
    while ((this.#changes.at(-1)?.index ?? 0) > index) this.#changes.pop();
    // A term is forgotten only below the snapshot, where recovery does not look at it.
    const previous = { index, term: this.#changes.at(-1)?.term ?? 0 };
    let term = previous.term;
    this.#lastIndex = index;
    for (const entry of entries) {
      assert(entry.index === ++this.#lastIndex, "a write's entries are consecutive");
      if (entry.term !== term) this.#changes.push({ index: entry.index, term: entry.term });
      term = entry.term;
    }
    return previous;
  }

  forgetBefore(snapshotIndex: number): void {
    const first = this.#changes.findLastIndex((change) => change.index <= snapshotIndex);
    if (first > 0) this.#changes.splice(0, first);
  }
}

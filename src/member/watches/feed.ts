import type { Clock, Timer } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import type { History } from "../../state/history.js";
import type { KeyRange } from "../../state/key-range.js";
import type { State } from "../../state/state.js";
import { RangeIndex } from "./range-index.js";
import { Topic } from "./topic.js";

/**
 * Open watches can still read compacted history for this long, and at most twice as long. Otherwise a
 * compaction right behind a write would cancel watches that had had no chance to see it.
 */
export const COMPACTION_GRACE_MS = 1000;

/** Follows the state's history, and tells each topic of the changes in its range. */
export class Feed {
  readonly #topics = new Set<Topic>();
  readonly #index = new RangeIndex<Topic>();
  #state: State;
  /** The present history, or an earlier one that is within its grace. */
  #oldest: History;
  #graceTimer: Timer | undefined;
  #revision: number;
  /** Of the first change after `#revision`. */
  #position: number;

  constructor(
    private readonly clock: Clock,
    private readonly source: () => State,
  ) {
    this.#state = source();
    this.#oldest = this.present;
    this.#revision = this.present.revision;
    this.#position = this.present.log.end;
  }

  get present(): History {
    return this.#state.history;
  }

  /** Topics have been told of every change up to here, and no watch reads further. */
  get revision(): number {
    return this.#revision;
  }

  get behind(): boolean {
    return this.#revision < this.present.revision;
  }

  /** Notices a new state or a compaction. */
  refresh(): void {
    const state = this.source();
    // A restored state begins a history that succeeds none.
    const replaced = state !== this.#state || (state.history !== this.#oldest && !this.#oldest.successor);
    this.#state = state;
    if (replaced || this.#topics.size === 0) this.#restart();
    else if (this.#oldest.successor) this.#startGrace();
  }

  /** The history in which to read the revision. If even that has compacted it, it is gone. */
  historyAt(revision: number): History {
    let history = this.#oldest;
    while (history.successor && revision > history.successor.compactRevision) history = history.successor;
    return history;
  }

  /** Dispatches whole revisions, until it is up to date or has spent the budget. */
  dispatch(budget: number): void {
    let spent = 0;
    while (this.behind && spent < budget) {
      const history = this.historyAt(this.#revision + 1);
      if (this.#revision + 1 < history.compactRevision) {
        mark("watch: dispatch fell behind compaction");
        this.#restart();
      } else spent += this.#dispatchRevision(history);
    }
  }

  subscribe(range: KeyRange): Topic {
    let topic = this.#index.get(range);
    if (topic === undefined) {
      topic = new Topic(range, this.#position, this.#revision);
      this.#index.add(range, topic);
      this.#topics.add(topic);
    }
    topic.watchCount++;
    return topic;
  }

  unsubscribe(topic: Topic): void {
    if (--topic.watchCount > 0) return;
    this.#index.delete(topic.range);
    this.#topics.delete(topic);
    if (this.#topics.size === 0) this.#restart();
  }

  #dispatchRevision(history: History): number {
    const { log } = history;
    const revision = this.#position < log.end ? log.at(this.#position).modRevision : history.revision;
    if (revision > this.#revision + 1) return this.#dispatchJump(revision - 1);
    this.#revision = revision;
    let spent = 1;
    const hit = (topic: Topic): void => {
      spent += 1 + topic.sleepers.size;
      topic.hit(this.#position, revision);
    };
    for (; this.#position < log.end; this.#position++, spent++) {
      const change = log.at(this.#position);
      if (change.modRevision > revision) break;
      this.#index.forEachAround(change.key, hit);
    }
    return spent;
  }

  /** Wakes every watch, because one may wait for a revision that has now been skipped. */
  #dispatchJump(revision: number): number {
    for (const topic of this.#topics) topic.restart(this.#position, this.#revision, revision);
    this.#revision = revision;
    return 1 + this.#topics.size;
  }

  /** Jumps to the present, and leaves it to each watch to read what was skipped. */
  #restart(): void {
    this.#graceTimer?.cancel();
    this.#graceTimer = undefined;
    this.#oldest = this.present;
    this.#position = this.present.log.end;
    for (const topic of this.#topics) topic.restart(this.#position, this.#revision, this.present.revision);
    this.#revision = this.present.revision;
  }

  #startGrace(): void {
    const survivor = this.present;
    this.#graceTimer ??= this.clock.after(COMPACTION_GRACE_MS, () => {
      this.#graceTimer = undefined;
      this.#oldest = survivor;
      if (survivor.successor) this.#startGrace();
    });
  }
}

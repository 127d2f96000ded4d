import { assert } from "../base/assert.js";
import { BTree } from "../base/btree.js";
import { bisect } from "./bisect.js";
import { ChangeLog } from "./change-log.js";
import { bytesOf, deletion, type Entry, isDeletion } from "./entry.js";
import { Jumps } from "./jumps.js";
import type { KeyRange } from "./key-range.js";
import { byText } from "./text.js";

/** As in etcd, where it shows: compacting to revision 0 succeeds once. */
export const NEVER_COMPACTED = -1;

/** A few milliseconds of work. */
const SWEEP_CHANGES_MAX = 1024;
/** A change's slots in the log. */
const CHANGE_OVERHEAD_BYTES = 24;

type Moment = Pick<Entry, "key" | "modRevision">;

function byKeyThenRevision(a: Moment, b: Moment): number {
  return byText(a.key, b.key) || a.modRevision - b.modRevision;
}

export type HistoryView = Pick<History, "revision" | "compactRevision" | "jumps" | "log">;

/**
 * Every change from the compact revision on, and what each change after it replaced.
 *
 * A compaction does not alter a History: it starts a successor, and only that one is written to and
 * swept from then on. So whoever still holds the old one can finish reading it.
 */
export class History {
  /** Never falls, and is at least that of every change in the log. */
  #revision: number;
  #jumps: Jumps;
  #successor: History | undefined;
  #log = new ChangeLog();
  /** From a key's first change in a revision to the version that stood before that revision. */
  #replaced = new BTree<Moment, Entry>(undefined, byKeyThenRevision);
  /** Changes before this position are no longer in `#replaced`. */
  #swept = 0;
  /** Nothing is left to sweep, which every turn of the member's loop asks. */
  #clean = false;

  constructor(
    revision: number,
    readonly compactRevision: number,
    jumps = new Jumps(),
  ) {
    this.#revision = revision;
    this.#jumps = jumps;
  }

  get revision(): number {
    return this.#revision;
  }

  get jumps(): Jumps {
    return this.#jumps;
  }

  get successor(): History | undefined {
    return this.#successor;
  }

  /** Positions before that of the compact revision may have been swept. */
  get log(): Pick<ChangeLog, "at" | "end" | "positionOf"> {
    return this.#log;
  }

  /** What compacting to the present revision would free. */
  get bytes(): number {
    return this.#log.bytesFrom(this.#compactedEnd);
  }

  /** The position of the first change after the compact revision. */
  get #compactedEnd(): number {
    return this.#log.positionOf(this.compactRevision + 1);
  }

  record(change: Entry, before: Entry | undefined): void {
    assert(this.#successor === undefined, "only the latest history is written to");
    // A change is charged for what only history keeps alive: the version it replaced, and a deletion.
    const bytes = (before ? bytesOf(before) : 0) + (isDeletion(change) ? bytesOf(change) : 0);
    this.#log.append(change, CHANGE_OVERHEAD_BYTES + bytes);
    if (before && before.modRevision < change.modRevision) this.#replaced.set(change, before);
    this.#revision = Math.max(this.#revision, change.modRevision);
  }

  /** Moves the revision on with no change to any key. */
  jump(revision: number, jumps: Jumps): void {
    this.#revision = Math.max(this.#revision, revision);
    this.#jumps = jumps;
  }

  /** The changed key as it was one revision earlier, unless it was absent or that revision is compacted. */
  before(change: Entry): Entry | undefined {
    return change.modRevision > this.compactRevision ? this.#replaced.get(change) : undefined;
  }

  /** As `before`, but only for a key's first change in a revision, so that no version is named twice. */
  replacedBy(change: Entry): Entry | undefined {
    if (change.version === 1 || change.modRevision <= this.compactRevision) return undefined;
    const pair = this.#replaced.getPairOrNextLower(change);
    return pair?.[0] === change ? pair[1] : undefined;
  }

  /**
   * In key order, the versions that stood at the revision and have since been replaced or deleted. Each other key
   * that it comes by is given as a deletion, so that no step takes long.
   */
  *replacedSince(range: KeyRange, revision: number): Generator<Entry, undefined> {
    for (let key = range.start; ; ) {
      const pair = this.#replaced.nextHigherPair({ key, modRevision: revision });
      if (pair === undefined || pair[0].key >= range.end) return;
      const [change, before] = pair;
      const later = change.modRevision > revision;
      yield later && before.modRevision <= revision ? before : deletion(change.key, revision);
      key = later ? `${change.key}\0` : change.key;
    }
  }

  /** The lowest revision to compact to that leaves at most so many bytes. */
  revisionKeeping(bytes: number): number {
    const start = this.#compactedEnd;
    const kept = bisect(start, this.#log.end, (position) => this.#log.bytesFrom(position) <= bytes);
    return kept === start ? this.compactRevision : this.#log.at(kept - 1).modRevision;
  }

  /** Returns the successor. */
  compact(revision: number): History {
    this.#successor = this.clone(revision);
    return this.#successor;
  }

  /** Frees one slice of what is compacted, and says whether more is left. */
  sweep(): boolean {
    if (this.#clean) return false;
    const compactedEnd = this.#compactedEnd;
    const end = Math.min(compactedEnd, this.#swept + SWEEP_CHANGES_MAX);
    for (; this.#swept < end; this.#swept++) this.#replaced.delete(this.#log.at(this.#swept));
    // The changes of the compact revision itself stay, because a watch may start there.
    this.#log.dropBefore(Math.min(end, this.#log.positionOf(this.compactRevision)));
    this.#clean = end === compactedEnd;
    return end < compactedEnd;
  }

  /** Afterwards only one of the two may be written to. */
  clone(compactRevision = this.compactRevision): History {
    const copy = new History(this.#revision, compactRevision, this.#jumps);
    copy.#log = this.#log.clone();
    copy.#replaced = this.#replaced.clone();
    copy.#swept = this.#swept;
    return copy;
  }
}

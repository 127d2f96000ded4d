import {
  WatchCreateRequest_FilterType as Filter,
  type WatchCreateRequest,
} from "../../protocol/generated/etcd_pb.js";
import { type Entry, isDeletion } from "../../state/entry.js";
import type { History } from "../../state/history.js";
import type { Jump } from "../../state/jumps.js";
import { contains } from "../../state/key-range.js";
import { type Match, matchBytes } from "./responses.js";
import type { Sleeper, Topic } from "./topic.js";

// A read stops at the first boundary between revisions that is past either of these.
const READ_CHANGES_MAX = 1024;
const READ_BYTES_MAX = 128 * 1024;

export interface Reading {
  readonly matches: readonly Match[];
  /** How many changes it looked at. */
  readonly scanned: number;
}

/** A cursor into history. It queues nothing, however far behind it is. */
export class Watch implements Sleeper {
  /** Everything before this revision has been read. It lags while the watch sleeps, and `wake` mends that. */
  next: number;
  readonly fragment: boolean;
  readonly progressNotify: boolean;
  readonly #puts: boolean;
  readonly #deletes: boolean;
  /** Only events after this revision carry the previous value. */
  readonly #previousAfter: number;
  /** Where it was asked to start, until the store is known to have made that revision. */
  #unchecked: number | undefined;
  /** It has had no events in this progress interval. */
  #quiet = true;
  #noticeDue = false;

  constructor(
    readonly id: bigint,
    readonly topic: Topic,
    request: WatchCreateRequest,
    present: History,
    private readonly onWake: (watch: Watch) => void,
  ) {
    this.next = Number(request.startRevision) || present.revision + 1;
    this.#unchecked = this.next;
    this.fragment = request.fragment;
    this.progressNotify = request.progressNotify;
    this.#puts = !request.filters.includes(Filter.NOPUT);
    this.#deletes = !request.filters.includes(Filter.NODELETE);
    this.#previousAfter = request.prevKv ? present.compactRevision : Infinity;
  }

  /** The jump that passed over its start, if one did. Its client has then seen writes that this store never had. */
  lostStart({ jumps, revision }: History): Jump | undefined {
    if (this.#unchecked === undefined || this.#unchecked > revision) return undefined;
    const jump = jumps.aroundWatchFrom(this.#unchecked);
    this.#unchecked = undefined;
    return jump;
  }

  wake(revision: number): void {
    this.next = Math.max(this.next, revision);
    this.onWake(this);
  }

  /** A watch that was quiet for the whole progress interval is owed a notice, and wakes to send it. */
  endInterval(dispatched: number): void {
    this.#noticeDue = this.#quiet;
    this.#quiet = true;
    if (this.#noticeDue && this.topic.sleepers.delete(this)) this.wake(dispatched + 1);
  }

  /** Whether to send a notice of this revision now. A watch that starts in the future gets none. */
  takeNotice(revision: number): boolean {
    if (!this.#noticeDue || this.next <= revision) return false;
    this.#noticeDue = false;
    return this.next === revision + 1;
  }

  /** Reads a bounded number of whole revisions, from `next` up to `last` at most. */
  read(history: History, last: number): Reading {
    if (this.next > last) return { matches: [], scanned: 0 };
    const { log } = history;
    const matches: Match[] = [];
    let [scanned, bytes, revision] = [0, 0, 0];
    let position = this.topic.seek(log.positionOf(this.next));
    this.next = Math.min(last, history.revision) + 1;
    for (; position < log.end; position = this.topic.seek(position + 1), scanned++) {
      const change = log.at(position);
      const full = scanned >= READ_CHANGES_MAX || bytes >= READ_BYTES_MAX;
      if (change.modRevision > last) break;
      if (full && change.modRevision > revision) {
        this.next = change.modRevision;
        break;
      }
      revision = change.modRevision;
      if (!this.#wants(change)) continue;
      // As in etcd, a put that creates its key has no previous value, even right after a delete of it.
      const withPrevious = revision > this.#previousAfter && change.createRevision !== revision;
      const match = { change, before: withPrevious ? history.before(change) : undefined };
      matches.push(match);
      bytes += matchBytes(match);
    }
    if (matches.length > 0) [this.#quiet, this.#noticeDue] = [false, false];
    return { matches, scanned };
  }

  #wants(change: Entry): boolean {
    return (isDeletion(change) ? this.#deletes : this.#puts) && contains(this.topic.range, change.key);
  }
}

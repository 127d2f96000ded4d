import { Event_EventType } from "../../../protocol/generated/mvcc_codec.js";
import type { Event } from "../../../protocol/generated/mvcc_pb.js";
import type { Following } from "../../engine.js";
import type { UnavailableError } from "../../errors.js";
import type { WatchEvent } from "../../kv-api.js";
import { Notifier } from "../../signals.js";
import { HistoryLostError } from "./continuity.js";
import type { KeyRange } from "./key-range.js";

/** A watch that holds this much for its consumer is cancelled, and later resumed from history. */
const BUFFER_MAX_BYTES = 4 * 2 ** 20;
const EVENT_OVERHEAD_BYTES = 256;
/** How many of the revisions in which it saw no change a watch reads again, on a store that may have been restored. */
const RECHECK_MAX_REVISIONS = 10_000n;

/** One watch's place in history, and the events that its consumer has yet to take. */
export class Watcher {
  /** Every event before this revision has been buffered, and none from it on. */
  nextRevision: bigint;
  /** Whether it is to start early, and so check that the revisions that it passed over still have no event. */
  rechecks = false;
  /** It has had no event from this revision on. */
  #quietSince: bigint;
  readonly #events: WatchEvent<Uint8Array>[] = [];
  #bufferedBytes = 0;
  /** The start of a revision whose other fragments are still to come. */
  #partial: Event[] = [];
  #failure: Error | undefined;
  #stale = false;
  readonly #changed = new Notifier();

  constructor(
    readonly range: KeyRange,
    fromRevision: bigint,
    private readonly following: Following,
  ) {
    this.nextRevision = fromRevision;
    this.#quietSince = fromRevision;
  }

  /** Whether it has room for more events, and a use for them. */
  get wantsEvents(): boolean {
    return this.#bufferedBytes < BUFFER_MAX_BYTES && !this.#failure;
  }

  /** Begins on a stream, and gives the revision to ask for. `accept` drops what is repeated. */
  start(margin: bigint): bigint {
    this.#partial = [];
    const bound = this.nextRevision - RECHECK_MAX_REVISIONS;
    const from = this.rechecks ? max(this.#quietSince, bound) : this.nextRevision;
    return max(from - margin, 1n);
  }

  /** Buffers whole revisions only, because a watch can resume only between two. */
  accept(events: readonly Event[], moreFragments: boolean): void {
    if (this.#failure) return;
    if (
      events.some(({ kv }) => kv && kv.modRevision >= this.#quietSince && kv.modRevision < this.nextRevision)
    ) {
      this.fail(new HistoryLostError(this.nextRevision, "the store has changes where it had none before"));
      return;
    }
    const fresh = this.#partial.concat(events.filter(({ kv }) => kv && kv.modRevision >= this.nextRevision));
    const openRevision = moreFragments ? fresh.at(-1)?.kv?.modRevision : undefined;
    this.#partial = fresh.filter(({ kv }) => kv?.modRevision === openRevision);
    for (const { type, kv } of fresh) {
      if (!kv || kv.modRevision === openRevision) break;
      const { key, value, modRevision: revision } = kv;
      this.#events.push(
        type === Event_EventType.PUT
          ? { type: "put", key, value, revision }
          : { type: "delete", key, revision },
      );
      this.#bufferedBytes += EVENT_OVERHEAD_BYTES + key.length + value.length;
      this.#quietSince = revision + 1n;
      this.nextRevision = revision + 1n;
    }
    this.#changed.notify();
  }

  /** Notes the server's word that it has sent everything up to this revision. */
  progress(revision: bigint): void {
    if (this.#partial.length === 0 && revision >= this.nextRevision) this.nextRevision = revision + 1n;
  }

  /** Ends the watch, after the events that came before. */
  fail(error: Error): void {
    this.#failure ??= error;
    this.#changed.notify();
  }

  /** Tells the consumer of the first error since it was last fresh, which `undefined` stands for. */
  setStale(error: UnavailableError | undefined): void {
    const wasStale = this.#stale;
    this.#stale = error !== undefined;
    if (error && !wasStale) this.following.onStale?.(error);
  }

  /** Waits for events, and takes all that there are. */
  async take(): Promise<WatchEvent<Uint8Array>[]> {
    while (this.#events.length === 0) {
      if (this.#failure) throw this.#failure;
      await this.#changed.wait(this.following.signal);
    }
    this.#bufferedBytes = 0;
    return this.#events.splice(0);
  }
}

function max(one: bigint, other: bigint): bigint {
  return one > other ? one : other;
}

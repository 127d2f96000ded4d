import { Event_EventType } from "../../wire/generated/mvcc_codec.js";
import type { Event } from "../../wire/generated/mvcc_pb.js";
import type { Following } from "../engine.js";
import type { UnavailableError } from "../errors.js";
import type { WatchEvent } from "../kv-api.js";
import { Bell } from "../signals.js";
import type { KeyRange } from "./key-range.js";

/** A watch that holds this much for its consumer is put down, and later resumed from history. */
const BUFFER_MAX_BYTES = 4 * 2 ** 20;
const EVENT_OVERHEAD_BYTES = 256;

/** One watch's place in history, and the events that its consumer has yet to take. */
export class Watcher {
  /** Every event before this revision has been buffered, and none from it on. */
  nextRevision: bigint;
  /** Its id on the present stream, while it has one. An id is never used twice. */
  id: bigint | undefined;
  /** Whether the server has acknowledged that id. */
  created = false;
  readonly #events: WatchEvent<Uint8Array>[] = [];
  #bufferedBytes = 0;
  /** The start of a revision whose other fragments are still to come. */
  #partial: Event[] = [];
  #failure: Error | undefined;
  #stale = false;
  readonly #changed = new Bell();

  constructor(
    readonly range: KeyRange,
    fromRevision: bigint,
    private readonly following: Following,
  ) {
    this.nextRevision = fromRevision;
  }

  /** Whether it has room for more events, and a use for them. */
  get hungry(): boolean {
    return this.#bufferedBytes < BUFFER_MAX_BYTES && !this.#failure;
  }

  /**
   * Older etcd silently omits a delete at the very revision that it compacted to. Starting one revision
   * early turns that gap into an error, and `accept` drops what is repeated.
   */
  get startRevision(): bigint {
    return this.nextRevision > 1n ? this.nextRevision - 1n : this.nextRevision;
  }

  attach(id: bigint): void {
    this.id = id;
    this.created = false;
    this.#partial = [];
  }

  /** Buffers whole revisions only, because a watch can resume only between two. */
  accept(events: readonly Event[], moreFragments: boolean): void {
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
      this.nextRevision = revision + 1n;
    }
    this.#changed.ring();
  }

  /** Notes the server's word that it has sent everything up to this revision. */
  progress(revision: bigint): void {
    if (this.created && this.#partial.length === 0 && revision >= this.nextRevision)
      this.nextRevision = revision + 1n;
  }

  /** Ends the watch, after the events that came before. */
  fail(error: Error): void {
    this.#failure = error;
    this.#changed.ring();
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

import type { Clock, Timer } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import { Rotation } from "../../base/rotation.js";
import { ETCD_ERRORS } from "../../protocol/etcd-errors.js";
import type { WatchCreateRequest, WatchRequest, WatchResponse } from "../../protocol/generated/etcd_pb.js";
import { type KeyRange, rangeOf } from "../../state/key-range.js";
import { Answers } from "./answers.js";
import type { Feed } from "./feed.js";
import { ProgressRequests } from "./progress.js";
import { compacted, costOf, eventResponses, NO_WATCH_ID, refusal, response } from "./responses.js";
import { Watch } from "./watch.js";

export const STREAM_WATCHES_MAX = 65_536;

const EMPTY_RANGE = "mvcc: watcher range is empty";
const DUPLICATE_ID = "mvcc: duplicate watch ID provided on the WatchStream";
const TOO_MANY = `tenure: this stream has its limit of ${STREAM_WATCHES_MAX} watches; cancel some, or open another stream`;

/** What etcd reads an empty key as. */
const LOWEST_KEY = Uint8Array.of(0);

export function watchedRange({ key, rangeEnd }: WatchCreateRequest): KeyRange {
  return rangeOf({ key: key.length ? key : LOWEST_KEY, rangeEnd });
}

/** What all streams of a member share. A string is the reason for a refusal. */
export interface WatchLimits {
  take(range: KeyRange): string | undefined;
  release(range: KeyRange): void;
  refusesEvents(count: number): string | undefined;
}

export interface WatchSink {
  readonly limits?: WatchLimits;
  /** Why the client may not read these keys, if it may not. Asked again whenever users or roles change. */
  forbids?(range: KeyRange): string | undefined;
  /** Takes the response, whose header holds only the revision. False means "stop until `resume`". */
  send(response: WatchResponse): boolean;
}

/** None of these calls the sink: responses are sent in a later turn of the event loop. */
export interface WatchStream {
  request(request: WatchRequest): void;
  resume(): void;
  close(): void;
}

export interface StreamHost {
  readonly clock: Clock;
  readonly feed: Feed;
  readonly progressIntervalMs: number;
  /** Asks for `step` to be called for as long as the stream is `busy`. */
  schedule(stream: Stream): void;
  forget(stream: Stream): void;
}

/** The watches of one client stream, and the order in which their responses go out. */
export class Stream implements WatchStream {
  readonly #watches = new Map<bigint, Watch>();
  /** Watches that may have something to send. The others sleep in their topics. */
  readonly #awake = new Rotation<Watch>();
  /** Ids of watches that compaction ended. As in etcd, they stay taken until the client cancels them. */
  readonly #lapsed = new Set<bigint>();
  /** Watches that started in the future, until the store has caught up with them. */
  readonly #early = new Set<Watch>();
  readonly #answers = new Answers();
  readonly #progress: ProgressRequests;
  /** The rest of a fragmented response. Nothing may come between its parts. */
  #fragments: Iterator<WatchResponse, undefined> | undefined;
  #noticeTimer: Timer | undefined;
  #nextId = 0n;
  #stalled = false;
  #closed = false;

  constructor(
    private readonly host: StreamHost,
    private readonly sink: WatchSink,
  ) {
    this.#progress = new ProgressRequests(host.feed, this.#awake);
  }

  get watchCount(): number {
    return this.#watches.size;
  }

  get awakeCount(): number {
    return this.#awake.size;
  }

  get busy(): boolean {
    if (this.#stalled || this.#closed) return false;
    return this.#awake.size > 0 || this.#answers.pending || this.#progress.pending || !!this.#fragments;
  }

  request({ requestUnion: { case: kind, value } }: WatchRequest): void {
    if (this.#closed) return;
    this.host.feed.refresh();
    if (kind === "createRequest") this.#create(value);
    else if (kind === "cancelRequest") this.#cancel(value.watchId);
    else if (kind === "progressRequest") this.#progress.add();
    this.host.schedule(this);
  }

  resume(): void {
    this.#stalled = false;
    this.host.schedule(this);
  }

  close(): void {
    this.#closed = true;
    this.#noticeTimer?.cancel();
    for (const watch of this.#watches.values()) this.#remove(watch);
    this.host.forget(this);
  }

  /** Cancels the watches that are no longer permitted. */
  review(): void {
    for (const watch of this.#watches.values()) {
      const cancelReason = this.sink.forbids?.(watch.topic.range);
      if (cancelReason === undefined) continue;
      mark("watch: cancelled for want of permission");
      this.#remove(watch);
      this.#answers.add(response(watch.id, 0, { canceled: true, cancelReason }));
      this.host.schedule(this);
    }
  }

  /** Sends one response at most, and returns what that cost. */
  step(): number {
    const next = this.#nextFragment() ?? this.#answers.take(this.#revision) ?? this.#progressAnswer();
    if (next) return this.#send(next);
    const watch = this.#awake.next();
    return watch ? this.#serve(watch) : 0;
  }

  get #revision(): number {
    return this.host.feed.present.revision;
  }

  #create(request: WatchCreateRequest): void {
    if (!this.#answers.admitCreate()) return;
    const range = watchedRange(request);
    const reason =
      request.startRevision < 0n
        ? ETCD_ERRORS.compacted[1]
        : (this.sink.forbids?.(range) ?? this.#reasonToRefuse(range, request.watchId));
    if (reason) {
      this.#answers.add(refusal(this.#revision, reason));
      return;
    }
    const { feed } = this.host;
    const id = request.watchId || this.#freeId();
    this.#answers.add(response(id, this.#revision, { created: true }));
    // The grace after a compaction is only for watches that were open before it.
    if (request.startRevision !== 0n && request.startRevision < feed.present.compactRevision) {
      this.sink.limits?.release(range);
      this.#answers.add(this.#lapse(id));
      return;
    }
    const watch = new Watch(id, feed.subscribe(range), request, feed.present, this.#onWake);
    this.#watches.set(id, watch);
    this.#awake.add(watch);
    if (watch.next > this.#revision + 1) this.#early.add(watch);
    this.#progress.restartRound();
    if (watch.progressNotify) this.#armNotices();
  }

  #reasonToRefuse(range: KeyRange, id: bigint): string | undefined {
    if (range.start >= range.end) return EMPTY_RANGE;
    if (id !== 0n && this.#taken(id)) return DUPLICATE_ID;
    return this.#watches.size >= STREAM_WATCHES_MAX ? TOO_MANY : this.sink.limits?.take(range);
  }

  #taken(id: bigint): boolean {
    return this.#watches.has(id) || this.#lapsed.has(id);
  }

  #freeId(): bigint {
    while (this.#taken(this.#nextId)) this.#nextId++;
    return this.#nextId++;
  }

  /** As in etcd, an unknown id gets no answer. */
  #cancel(id: bigint): void {
    if (!this.#taken(id)) return;
    const watch = this.#watches.get(id);
    if (watch) this.#remove(watch);
    this.#lapsed.delete(id);
    this.#answers.add(response(id, this.#revision, { canceled: true }));
  }

  /** Returns the notice for the client. */
  #lapse(id: bigint, earliest = 0): WatchResponse {
    if (this.#lapsed.size < STREAM_WATCHES_MAX) this.#lapsed.add(id);
    return compacted(id, Math.max(earliest, this.host.feed.present.compactRevision));
  }

  #remove(watch: Watch): void {
    if (this.#watches.delete(watch.id)) this.sink.limits?.release(watch.topic.range);
    this.#awake.delete(watch);
    this.#early.delete(watch);
    watch.topic.sleepers.delete(watch);
    this.host.feed.unsubscribe(watch.topic);
  }

  readonly #onWake = (watch: Watch): void => {
    this.#awake.add(watch);
    this.host.schedule(this);
  };

  #armNotices(): void {
    this.#noticeTimer ??= this.host.clock.after(this.host.progressIntervalMs, () => {
      this.#noticeTimer = undefined;
      for (const watch of this.#watches.values()) {
        if (!watch.progressNotify) continue;
        watch.endInterval(this.host.feed.revision);
        this.#armNotices();
      }
    });
  }

  #nextFragment(): WatchResponse | undefined {
    const next = this.#fragments?.next().value;
    if (!next?.fragment) this.#fragments = undefined;
    return next;
  }

  #progressAnswer(): WatchResponse | undefined {
    const revision = this.#progress.take();
    if (revision === undefined) return undefined;
    for (const watch of this.#early) {
      // As in etcd, it goes unanswered. A client would resume this watch from the answer, before its start.
      if (watch.next > revision + 1) return undefined;
      this.#early.delete(watch);
    }
    return response(NO_WATCH_ID, revision);
  }

  #serve(watch: Watch): number {
    const { feed } = this.host;
    const jump = watch.lostStart(feed.present);
    if (jump) {
      mark("watch: began at a revision of another history");
      this.#remove(watch);
      return this.#send(this.#lapse(watch.id, jump.to));
    }
    // A watch that has missed nothing is up to date, however long its stream was stalled.
    if (watch.next > watch.topic.quietAfter) watch.next = Math.max(watch.next, feed.revision + 1);
    const history = feed.historyAt(watch.next);
    if (watch.next < history.compactRevision) {
      mark("watch: cancelled behind compaction");
      this.#remove(watch);
      return this.#send(this.#lapse(watch.id));
    }
    const { limit } = this.#progress;
    const { matches, scanned } = watch.read(history, limit);
    const cancelReason = this.sink.limits?.refusesEvents(matches.length);
    if (cancelReason) {
      this.#remove(watch);
      return scanned + this.#send(response(watch.id, 0, { canceled: true, cancelReason }));
    }
    if (watch.next > feed.revision) {
      this.#awake.delete(watch);
      watch.topic.sleepers.add(watch);
    }
    if (matches.length > 0) this.#fragments = eventResponses(watch, matches);
    const next = this.#nextFragment() ?? (watch.takeNotice(limit) ? response(watch.id, limit) : undefined);
    return scanned + (next ? this.#send(next) : 0);
  }

  #send(next: WatchResponse): number {
    const cost = costOf(next);
    // Stalled first, in case the sink resumes the stream before it returns.
    this.#stalled = true;
    if (this.sink.send(next)) this.#stalled = false;
    return cost;
  }
}

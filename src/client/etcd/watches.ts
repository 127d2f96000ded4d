import type { Timer } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import { formatDuration } from "../../base/duration.js";
import { Rotation } from "../../base/rotation.js";
import type { WatchResponse } from "../../wire/generated/etcd_pb.js";
import { CREATE_AGAIN } from "../../wire/watch.js";
import type { Surroundings } from "../backoff.js";
import type { Following } from "../engine.js";
import { CompactedError, RequestError, UnavailableError } from "../errors.js";
import type { WatchEvent } from "../kv-api.js";
import { onAbort } from "../signals.js";
import { isDenied } from "./denials.js";
import type { Failover } from "./failover.js";
import { describeKeys, type KeyRange } from "./key-range.js";
import type { Login } from "./login.js";
import { type RequestOf, revisionOf, WATCH } from "./methods.js";
import { SharedStream } from "./shared-stream.js";
import { Watcher } from "./watcher.js";

/** Progress is asked for this often. One interval of silence is a stall, and two make watches stale. */
const PROGRESS_INTERVAL_MS = 2000;
const EVERY_WATCH = -1n;

/** Before 3.4.31 and 3.5.13, etcd's answer to a progress request can overtake events. */
function ordersProgress(version: string): boolean {
  const [major = 0, minor = 0, patch = 0] = version.split(".").map((part) => Number.parseInt(part, 10));
  if (major !== 3) return major > 3;
  return minor > 5 || (minor === 5 && patch >= 13) || (minor === 4 && patch >= 31);
}

/** Runs all of a client's watches on one stream. */
export class Watches {
  readonly #watchers = new Set<Watcher>();
  readonly #attached = new Map<bigint, Watcher>();
  /** Creations are answered in order, and a refusal carries no id. */
  readonly #unanswered = new Rotation<bigint>();
  readonly #stream: SharedStream<RequestOf<typeof WATCH>, WatchResponse>;
  #lastId = 0n;
  #ordersProgress = false;
  #silentIntervals = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly surroundings: Surroundings,
    private readonly failover: Failover,
    private readonly login: Login,
  ) {
    this.#stream = new SharedStream(surroundings, failover, login, WATCH, {
      opened: (link) => {
        this.#ordersProgress = ordersProgress(link.version);
        this.#attached.clear();
        this.#unanswered.clear();
        for (const watcher of this.#watchers) {
          watcher.id = undefined;
          this.#feed(watcher);
        }
      },
      received: (response) => this.#receive(response),
      lockedOut: (error) => {
        for (const watcher of this.#watchers) watcher.fail(error);
      },
    });
    onAbort(failover.closed, () => {
      this.#timer?.cancel();
      for (const watcher of this.#watchers) watcher.fail(failover.closed.reason);
    });
  }

  /** Ends only by throwing: the signal's reason, or why the watch cannot go on. */
  async *watch(
    range: KeyRange,
    fromRevision: bigint,
    following: Following,
  ): AsyncGenerator<WatchEvent<Uint8Array>> {
    const { signal } = following;
    signal.throwIfAborted();
    this.failover.closed.throwIfAborted();
    const watcher = new Watcher(range, fromRevision, following);
    this.#add(watcher);
    // A consumer that has stopped asking never reaches `finally`.
    const unsubscribe = onAbort(signal, () => this.#remove(watcher));
    try {
      for (;;) {
        const events = await watcher.take();
        this.#feed(watcher);
        for (const event of events) {
          signal.throwIfAborted();
          yield event;
        }
      }
    } finally {
      unsubscribe();
      this.#remove(watcher);
    }
  }

  #add(watcher: Watcher): void {
    this.#watchers.add(watcher);
    if (this.#watchers.size === 1) {
      this.#silentIntervals = 0;
      this.#stream.start();
      this.#askForProgressLater();
    }
    this.#feed(watcher);
  }

  #remove(watcher: Watcher): void {
    if (!this.#watchers.delete(watcher)) return;
    this.#detach(watcher);
    if (this.#watchers.size === 0) this.#timer?.cancel();
  }

  /** Creates the watch on the server, if it is not there and has room for events. */
  #feed(watcher: Watcher): void {
    if (watcher.id !== undefined || !watcher.hungry || !this.#watchers.has(watcher)) return;
    const watchId = ++this.#lastId;
    watcher.attach(watchId);
    this.#attached.set(watchId, watcher);
    this.#unanswered.add(watchId);
    const value = {
      ...watcher.range,
      watchId,
      startRevision: watcher.startRevision,
      progressNotify: true,
      fragment: true,
    };
    this.#stream.send({ requestUnion: { case: "createRequest", value } });
  }

  #detach(watcher: Watcher): void {
    if (watcher.id === undefined) return;
    this.#stream.send({ requestUnion: { case: "cancelRequest", value: { watchId: watcher.id } } });
    this.#attached.delete(watcher.id);
    watcher.id = undefined;
  }

  #receive(response: WatchResponse): void {
    this.#silentIntervals = 0;
    if (response.watchId === EVERY_WATCH && !response.created) {
      for (const watcher of this.#attached.values()) {
        watcher.setStale(undefined);
        if (this.#ordersProgress) watcher.progress(revisionOf(response));
      }
      return;
    }
    const id = response.watchId === EVERY_WATCH ? this.#unanswered.take() : response.watchId;
    if (id === undefined) return;
    if (response.created) this.#unanswered.delete(id);
    const watcher = this.#attached.get(id);
    if (!watcher) return;
    watcher.setStale(undefined);
    if (response.compactRevision > 0n) {
      mark("client: a watch fell behind compaction");
      // A watch needs the revision before its first.
      watcher.fail(new CompactedError(watcher.nextRevision, response.compactRevision + 1n));
    } else if (response.cancelReason.endsWith(CREATE_AGAIN)) {
      this.#attached.delete(id);
      watcher.id = undefined;
      this.#feed(watcher);
    } else if (response.canceled) {
      const reason = response.cancelReason || "it gave no reason";
      const error = new RequestError(`the server ended the watch: ${reason}`);
      // Every watch then resumes where it was.
      if (this.#stream.mend(error)) return;
      watcher.fail(
        isDenied(error) ? this.login.denial(`read on ${describeKeys(watcher.range)}`, error) : error,
      );
    } else if (response.created) watcher.created = true;
    else if (response.events.length === 0) watcher.progress(revisionOf(response));
    else watcher.accept(response.events, response.fragment);
    if (!watcher.hungry) this.#detach(watcher);
  }

  #askForProgressLater(): void {
    this.#timer = this.surroundings.clock.after(PROGRESS_INTERVAL_MS, () => {
      this.#askForProgressLater();
      const silentIntervals = this.#silentIntervals++;
      this.#stream.send({ requestUnion: { case: "progressRequest", value: {} } });
      if (silentIntervals >= 1) void this.#stream.stalled();
      if (silentIntervals >= 2) this.#reportStale(silentIntervals * PROGRESS_INTERVAL_MS);
    });
  }

  #reportStale(silentMs: number): void {
    mark("client: watches went stale");
    const problems = this.failover.problems || (this.#stream.problem ?? "no answer");
    const error = new UnavailableError(
      `no server has reported changes for ${formatDuration(silentMs)} (${problems}); the client keeps trying`,
    );
    for (const watcher of this.#attached.values()) watcher.setStale(error);
  }
}

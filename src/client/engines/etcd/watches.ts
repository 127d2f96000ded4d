import type { Timer } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import { formatDuration } from "../../../base/duration.js";
import type { WatchResponse } from "../../../protocol/generated/etcd_pb.js";
import { CREATE_AGAIN } from "../../../protocol/watch.js";
import type { Following } from "../../engine.js";
import { CompactedError, RequestError, UnavailableError } from "../../errors.js";
import type { WatchEvent } from "../../kv-api.js";
import type { Runtime } from "../../runtime.js";
import { onAbort, type Signal } from "../../signals.js";
import { HistoryLostError } from "./continuity.js";
import { isDenied } from "./denials.js";
import type { Failover } from "./failover.js";
import { describeKeys, type KeyRange } from "./key-range.js";
import type { Link } from "./link.js";
import { RANGE, type RequestOf, revisionOf, WATCH } from "./methods.js";
import type { Requests } from "./requests.js";
import { isLost, laterOf, type SeenChange } from "./seen-change.js";
import { SharedStream } from "./shared-stream.js";
import { ordersProgress } from "./versions.js";
import { WatchTable } from "./watch-table.js";
import { Watcher } from "./watcher.js";

/** Progress is asked for this often. One interval of silence is a stall, and two make watches stale. */
const PROGRESS_INTERVAL_MS = 2000;
const EVERY_WATCH = -1n;

/** Runs all of a client's watches on one stream. */
export class Watches {
  readonly #watchers = new Set<Watcher>();
  readonly #stream: SharedStream<RequestOf<typeof WATCH>, WatchResponse>;
  /** Of the latest stream, from when it may be used. */
  #table: WatchTable | undefined;
  /** The latest change that a watch has seen, while there are watches. */
  #lastSeen: SeenChange | undefined;
  /** Until it aborts, the store is sure to have what the watches have seen. */
  #checked: Signal;
  #ordersProgress = false;
  #silentIntervals = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly failover: Failover,
    private readonly requests: Requests,
  ) {
    this.#checked = failover.continuity.sameProcess;
    this.#stream = new SharedStream(runtime, failover, requests.login, WATCH, {
      opened: (link, open) => void this.#resume(link, open),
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
    const { closed, history, continuity } = this.failover;
    signal.throwIfAborted();
    closed.throwIfAborted();
    // The server would take it for a revision that is still to come, and say nothing until then.
    if (fromRevision - 1n > history.revision && fromRevision - 1n <= history.lostRevision)
      throw new HistoryLostError(fromRevision, `the store has gone back to revision ${history.revision}`);
    const watcher = new Watcher(range, fromRevision, following);
    this.#add(watcher);
    const { sameHistory } = continuity;
    const stopListening = onAbort(sameHistory, () => {
      watcher.fail(new HistoryLostError(watcher.nextRevision, String(sameHistory.reason)));
      remove();
    });
    const remove = (): void => {
      stopListening();
      this.#remove(watcher);
    };
    // A consumer that has stopped asking never reaches `finally`.
    const unsubscribe = onAbort(signal, remove);
    try {
      for (;;) {
        const events = await watcher.take();
        this.#subscribe(watcher);
        for (const event of events) {
          signal.throwIfAborted();
          yield event;
        }
      }
    } finally {
      unsubscribe();
      remove();
    }
  }

  #add(watcher: Watcher): void {
    this.#watchers.add(watcher);
    if (this.#watchers.size === 1) {
      this.#silentIntervals = 0;
      this.#stream.start();
      this.#askForProgressLater();
    }
    this.#subscribe(watcher);
  }

  #remove(watcher: Watcher): void {
    if (!this.#watchers.delete(watcher)) return;
    this.#table?.remove(watcher);
    if (this.#watchers.size > 0) return;
    this.#timer?.cancel();
    this.#lastSeen = undefined;
  }

  /** Has the server send it events, if it has room for them. */
  #subscribe(watcher: Watcher): void {
    if (watcher.wantsEvents && this.#watchers.has(watcher)) this.#table?.add(watcher);
  }

  /** Carries the watches over to a new stream, which lasts until `open` aborts. */
  async #resume({ identity }: Link, open: Signal): Promise<void> {
    const { continuity } = this.failover;
    this.#table = undefined;
    if (this.#checked.aborted) {
      const seen = this.#lastSeen;
      for (const watcher of this.#watchers) watcher.rechecks = true;
      const lost = seen && (await isLost(this.requests, seen, open).catch(() => false));
      if (open.aborted) return;
      if (lost)
        continuity.historyLost(`the store has gone back in time, and lacks the change at ${seen.revision}`);
      this.#checked = continuity.sameProcess;
    }
    this.#ordersProgress = ordersProgress(identity);
    this.#table = new WatchTable(identity, (request) => this.#stream.send(request));
    for (const watcher of this.#watchers) this.#subscribe(watcher);
  }

  #receive(response: WatchResponse): void {
    const table = this.#table;
    if (!table) return;
    this.#silentIntervals = 0;
    if (response.watchId === EVERY_WATCH && !response.created) {
      for (const watcher of table.created) {
        watcher.setStale(undefined);
        if (this.#ordersProgress) watcher.progress(revisionOf(response));
      }
      return;
    }
    const watcher = table.route(response);
    if (!watcher) {
      if (table.proxied) for (const each of table.created) each.setStale(undefined);
      return;
    }
    watcher.setStale(undefined);
    // History that is too short to check again may still be long enough to go on.
    const recheckedTooFar = response.compactRevision > 0n && watcher.rechecks;
    if (recheckedTooFar || response.cancelReason.endsWith(CREATE_AGAIN)) {
      if (recheckedTooFar) watcher.rechecks = false;
      table.remove(watcher);
      this.#subscribe(watcher);
    } else if (response.compactRevision > 0n) {
      mark("client: a watch fell behind compaction");
      watcher.fail(new CompactedError(watcher.nextRevision, response.compactRevision + table.margin));
    } else if (response.canceled) this.#refused(watcher, response.cancelReason || "it gave no reason");
    else if (response.events.length > 0) {
      watcher.accept(response.events, response.fragment);
      this.#lastSeen = laterOf(this.#lastSeen, response.events.at(-1));
    } else if (!response.created) watcher.progress(revisionOf(response));
    if (!watcher.wantsEvents) table.remove(watcher);
  }

  #refused(watcher: Watcher, reason: string): void {
    const error = new RequestError(`the server ended the watch: ${reason}`);
    // Every watch then resumes where it was.
    if (this.#stream.retryWithNewToken(error)) return;
    const needs = `read on ${describeKeys(watcher.range)}`;
    watcher.fail(isDenied(error) ? this.requests.login.denial(needs, error) : error);
  }

  #askForProgressLater(): void {
    this.#timer = this.runtime.clock.after(PROGRESS_INTERVAL_MS, () => {
      this.#askForProgressLater();
      const silentIntervals = this.#silentIntervals++;
      if (this.#table?.proxied) void this.#pingProxy(this.#table);
      else this.#stream.send({ requestUnion: { case: "progressRequest", value: {} } });
      if (silentIntervals >= 1) void this.#stream.stalled();
      if (silentIntervals >= 2) this.#reportStale(silentIntervals * PROGRESS_INTERVAL_MS);
    });
  }

  /** The proxy answers no progress request, and a ping by itself. So a read first shows that it reaches the same store. */
  async #pingProxy(table: WatchTable): Promise<void> {
    const [watcher] = this.#watchers;
    if (!watcher) return;
    try {
      await this.requests.send(RANGE, { key: watcher.range.key, countOnly: true }, { repeatable: true });
    } catch (error) {
      if (!(error instanceof RequestError)) return;
    }
    if (table === this.#table) table.ping();
  }

  #reportStale(silentMs: number): void {
    mark("client: watches went stale");
    const problems = this.failover.problems || (this.#stream.problem ?? "no answer");
    const error = new UnavailableError(
      `no server has reported changes for ${formatDuration(silentMs)} (${problems}); the client keeps trying`,
    );
    for (const watcher of this.#watchers) if (watcher.wantsEvents) watcher.setStale(error);
  }
}

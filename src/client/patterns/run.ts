import { Backoff } from "../../base/backoff.js";
import { mark } from "../../base/coverage.js";
import type { Holder, RunOptions } from "../api.js";
import { type Context, guarded } from "../context.js";
import { CandidacyEndedError } from "../errors.js";
import { Stopwatch } from "../lease.js";
import { pause } from "../runtime.js";
import { onAbort, Scope, type Signal } from "../signals.js";
import { isAbortError, type TenureController } from "../tenure.js";
import { contend } from "./campaign.js";
import type { Candidate } from "./candidate.js";
import { isSameTenure } from "./holder.js";

const PAUSE_AFTER_FAILURE = { firstMs: 200, maxMs: 2000 };
const PAUSE_AFTER_THROW = { firstMs: 1000, maxMs: 30_000 };
/** With no queue, a candidate that resigned would otherwise often win again at once. */
const PAUSE_FOR_OTHERS_MS = 2000;
/** Trouble of one kind with the cluster is reported no more often than this. */
const REPORT_INTERVAL_MS = 60_000;

/** One call of `election.run`: follows, leads, and campaigns again, until it is stopped. */
export class Run {
  readonly #scope: Scope;
  #controller: TenureController | undefined;
  /** Present between tenures. It is never there while the `leader` callback may be. */
  #following: Scope | undefined;
  /** Only at the start: two live processes with one id must not evict each other for ever. */
  #replaceStale: boolean;
  readonly #reportedAtMs = new Map<unknown, number>();

  constructor(
    private readonly context: Context,
    private readonly candidate: Candidate,
    private readonly options: RunOptions,
  ) {
    this.#scope = new Scope(options.signal, context.closing);
    this.#replaceStale = candidate.replaceStale;
  }

  async run(): Promise<void> {
    const signal = this.#scope;
    const afterFailure = new Backoff(PAUSE_AFTER_FAILURE);
    const afterThrow = new Backoff(PAUSE_AFTER_THROW);
    onAbort(signal, () => {
      void this.#controller?.resign(
        this.context.closing.aborted ? "its client was closed" : "its run was ended",
      );
    });
    while (!signal.aborted) {
      this.#follow();
      try {
        const served = await this.#serve();
        afterFailure.reset();
        this.#follow();
        // The pauses grow only while callbacks keep throwing soon after they start.
        if (!served?.threw || served.lastedMs > PAUSE_AFTER_THROW.maxMs) afterThrow.reset();
        if (served?.threw) await pause(this.context, afterThrow.next(), signal);
        if (!this.context.engine.capabilities.fairQueue)
          await pause(this.context, PAUSE_FOR_OTHERS_MS, signal);
      } catch (error) {
        if (signal.aborted) break;
        mark("client: a campaign failed and is tried again");
        if (error instanceof CandidacyEndedError) this.#replaceStale = false;
        this.#reportTrouble(error);
        await pause(this.context, afterFailure.next(), signal);
      }
    }
  }

  async resign(): Promise<void> {
    await this.#controller?.resign("it resigned");
  }

  stop(): void {
    this.#scope.abort();
  }

  /** Wins one tenure and sees it out. */
  #serve(): Promise<{ threw: boolean; lastedMs: number } | undefined> {
    const signal = this.#scope;
    const campaign = { ...this.candidate, replaceStale: this.#replaceStale, wait: true, signal };
    return contend(this.context, campaign, this.#report, async (controller) => {
      const sinceWin = new Stopwatch(this.context.clock);
      this.#controller = controller;
      this.#replaceStale = false;
      this.#reportedAtMs.clear();
      this.#following?.abort();
      this.#following = undefined;
      // The abort has just run the follower's listeners, which may have taken long or ended the run.
      const { tenure } = controller;
      if (tenure.held && !tenure.signal.aborted) void controller.lead(() => this.options.leader(tenure));
      await controller.finished;
      this.#controller = undefined;
      return { threw: controller.leaderThrew, lastedMs: sinceWin.elapsedMs };
    });
  }

  #follow(): void {
    if (this.options.follower === undefined || this.#following) return;
    this.#following = new Scope(this.#scope);
    void this.#callFollowers(this.#following);
  }

  async #callFollowers(signal: Signal): Promise<void> {
    const { name, id } = this.candidate;
    const afterFailure = new Backoff(PAUSE_AFTER_FAILURE);
    const onStale = (error: unknown): void => this.#reportTrouble(error);
    let followed: { holder: Holder; scope: Scope } | undefined;
    while (!signal.aborted) {
      try {
        for await (const holder of this.context.engine.holders(name, { signal, onStale })) {
          if (isSameTenure(holder, followed?.holder)) continue;
          followed?.scope.abort();
          signal.throwIfAborted();
          // A holder with our own id is this candidate, or what is left of its earlier self.
          followed = holder && holder.id !== id ? this.#callFollower(holder, signal) : undefined;
        }
      } catch (error) {
        if (!signal.aborted) this.#reportTrouble(error);
        await pause(this.context, afterFailure.next(), signal);
      }
    }
  }

  #callFollower(holder: Holder, signal: Signal): { holder: Holder; scope: Scope } {
    const scope = new Scope(signal);
    void guarded(
      () => this.options.follower?.(holder, scope.signal),
      (error) => {
        const stopped = scope.aborted && (error === scope.reason || isAbortError(error));
        if (!stopped) this.#report(error);
      },
    );
    return { holder, scope };
  }

  #reportTrouble(error: unknown): void {
    const kind = error instanceof Error ? error.name : undefined;
    const nowMs = this.context.clock.monotonicMs();
    if (nowMs < (this.#reportedAtMs.get(kind) ?? -Infinity) + REPORT_INTERVAL_MS) return;
    this.#reportedAtMs.set(kind, nowMs);
    this.#report(error);
  }

  readonly #report = (error: unknown): void => {
    const { warn } = this.context;
    void guarded(() => (this.options.onError ? this.options.onError(error) : warn(error)), warn);
  };
}

import type { Timer } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import { countRefusal } from "../../../base/refusals.js";
import { NOBODY } from "../../../raft/message.js";
import { TICK_MS } from "../../../raft/timing.js";
import { mayGrow } from "../../../state/classify.js";
import type { Operation, Result } from "../../../state/operation.js";
import type { Applier } from "../../applier.js";
import type { Availability } from "../../availability.js";
import type { Context } from "../../context.js";
import type { LeaderWatch } from "../../leader-watch.js";
import type { RepeatedWarnings } from "../../peers/warnings.js";
import { REQUEST_TIMEOUT_MS } from "../../settings.js";
import { type Unavailable, type UnavailableReason, unavailable } from "../../unavailable.js";
import type { Proposals } from "../proposals.js";
import { Room } from "./room.js";
import { weightOf } from "./weight.js";
import { Window } from "./window.js";

export const QUEUE_MAX = 10_000;
/** A write that would probably wait longer than this is refused at once. */
export const WAIT_EXPECTED_MAX_MS = 1000;
/** A write that has waited this long is refused after all. */
export const WAIT_MAX_MS = 2000;
/** Both are longer by this many times the distance, since the window takes some round trips to grow. */
const WAIT_DISTANCES = 5;
/** So little may always wait, or one slow sync would refuse an ordinary burst. */
const QUEUE_ASSURED_BYTES = 1024 * 1024;

const LIMITS = { overloaded: "overload", "no-space": "quota", "too-many-leases": "leases" } as const;

interface Waiter {
  readonly operation: Operation;
  readonly bytes: number;
  readonly grows: boolean;
  readonly sinceMs: number;
  resolve(result: Promise<Result>): void;
  reject(error: Unavailable): void;
  next: Waiter | undefined;
}

/**
 * Lets clients' writes into the log, in order, no faster than the cluster applies them. Renewals do not come
 * through here, so they pass all that waits. Only a write that adds to the store is ever refused for a limit,
 * and only before it is proposed: it has certainly not been carried out, and no member applies anything differently.
 */
export class Admission {
  /** How many writes wait. */
  count = 0;
  readonly #window: Window;
  readonly #room: Room;
  #first: Waiter | undefined;
  #last: Waiter | undefined;
  #bytes = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly proposals: Proposals,
    private readonly availability: Availability,
    private readonly leaderWatch: LeaderWatch,
    warnings: RepeatedWarnings,
  ) {
    this.#window = new Window(() => context.raft.distanceMs);
    this.#room = new Room(context, applier, warnings);
  }

  write(operation: Operation): Promise<Result> {
    const grows = mayGrow(operation, this.applier.state);
    const lack = grows && (this.#room.lacks(operation) ?? (this.#crowded && "overloaded"));
    if (lack) return Promise.reject(refusal(lack));
    const bytes = weightOf(operation);
    if (this.count === 0 && this.#mayEnter(bytes, grows)) return this.#propose(operation, bytes, grows);
    const sinceMs = this.context.clock.monotonicMs();
    return new Promise((resolve, reject) => {
      this.#push({ operation, bytes, grows, sinceMs, resolve, reject, next: undefined });
      this.#reviewLater();
    });
  }

  get #crowded(): boolean {
    if (this.#bytes < QUEUE_ASSURED_BYTES) return false;
    return (
      this.count >= QUEUE_MAX ||
      this.#bytes >= this.context.settings.queueMaxBytes ||
      this.#window.waitMs(this.#bytes) > WAIT_EXPECTED_MAX_MS + this.#graceMs
    );
  }

  get #graceMs(): number {
    return WAIT_DISTANCES * this.context.raft.distanceMs;
  }

  #mayEnter(bytes: number, grows: boolean): boolean {
    return this.#window.takes(bytes) && !(grows && this.#room.spokenFor);
  }

  #propose(operation: Operation, bytes: number, grows: boolean): Promise<Result> {
    const { context, proposals } = this;
    const startMs = context.clock.monotonicMs();
    this.#window.enter(bytes);
    if (grows) this.#room.promise(operation, bytes, 1);
    const settled = (): void => {
      this.#window.leave(bytes, context.clock.monotonicMs() - startMs, this.count > 0);
      if (grows) this.#room.promise(operation, bytes, -1);
      if (this.count > 0) this.#advance();
    };
    const result = proposals.add(operation);
    result.then(settled, settled);
    return result;
  }

  /** Writes wait only while others are in flight, so the end of one of those always brings this about. */
  #advance(): void {
    if (this.availability.outOfService) this.#review();
    for (let first = this.#first; first && this.#mayEnter(first.bytes, first.grows); first = this.#first) {
      const { operation, bytes, grows } = first;
      this.#first = first.next;
      this.count--;
      this.#bytes -= bytes;
      const lack = grows && this.#room.lacks(operation);
      if (lack) first.reject(refusal(lack));
      else first.resolve(this.#propose(operation, bytes, grows));
    }
    if (this.count > 0) return;
    this.#timer?.cancel();
    this.#timer = this.#last = undefined;
  }

  #push(waiter: Waiter): void {
    if (this.#last) this.#last.next = waiter;
    else this.#first = waiter;
    this.#last = waiter;
    this.count++;
    this.#bytes += waiter.bytes;
  }

  #reviewLater(): void {
    this.#timer ??= this.context.clock.after(TICK_MS, () => {
      this.#timer = undefined;
      this.#review();
      this.#advance();
      if (this.count > 0) this.#reviewLater();
    });
  }

  /** Fails those that should wait no longer. */
  #review(): void {
    const nowMs = this.context.clock.monotonicMs();
    let waiter = this.#first;
    this.#first = this.#last = undefined;
    this.count = this.#bytes = 0;
    while (waiter) {
      const { next } = waiter;
      waiter.next = undefined;
      const reason = this.#reasonToFail(waiter, nowMs - waiter.sinceMs);
      if (reason === undefined) this.#push(waiter);
      else waiter.reject(reason === "overloaded" ? refusal(reason) : unavailable(reason));
      waiter = next;
    }
  }

  #reasonToFail({ grows }: Waiter, waitedMs: number): UnavailableReason | undefined {
    const { availability, context, leaderWatch } = this;
    if (availability.outOfService) return availability.outOfService;
    if (waitedMs < WAIT_MAX_MS + this.#graceMs) return undefined;
    if (context.raft.leader === NOBODY && leaderWatch.leaderless) return "no-leader";
    if (grows) return "overloaded";
    return waitedMs < REQUEST_TIMEOUT_MS ? undefined : "timeout";
  }
}

function refusal(reason: keyof typeof LIMITS): Unavailable {
  if (reason === "overloaded") mark("admission: a write was shed");
  countRefusal(LIMITS[reason]);
  return unavailable(reason);
}

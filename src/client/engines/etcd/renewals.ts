import { backoffMs } from "../../../base/backoff.js";
import type { Timer } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import type { LeaseKeepAliveResponse } from "../../../protocol/generated/etcd_pb.js";
import type { Renewal } from "../../lease.js";
import type { Runtime } from "../../runtime.js";
import { abortable, type Signal } from "../../signals.js";
import type { Failover } from "./failover.js";
import type { Login } from "./login.js";
import { KEEP_ALIVE, type RequestOf, revisionOf } from "./methods.js";
import { SharedStream } from "./shared-stream.js";

/** A renewal starts with over half the TTL left. This much of the TTL may go on waiting for a silent stream. */
const STALL_SHARE = 1 / 8;
const STALL_MAX_MS = 500;
/** The wait doubles with each stall in a row, so that a server that is merely slow gets to answer. */
const STALL_GROWTH_MAX = 16;
/** Giving up on a stream loses the renewals on it. So after a slow answer, the next may take longer still. */
const SLOW = { factor: 3, shareMax: 1 / 3 };

interface Pending {
  readonly ttlMs: number;
  resolve(renewal: Renewal): void;
  reject(error: Error): void;
}

/** Renews all of a client's leases on one stream. */
export class Renewals {
  /** A lease has one renewal at a time, sent once per stream, so an answer can only be to that one. */
  readonly #pending = new Map<bigint, Pending>();
  /** What the present stream has yet to answer, which it does in order. */
  #unanswered: { readonly ID: bigint; readonly sentMs: number }[] = [];
  readonly #stream: SharedStream<RequestOf<typeof KEEP_ALIVE>, LeaseKeepAliveResponse>;
  /** The shortest among the pending renewals. */
  #ttlMs = 0;
  #stalls = 0;
  /** How long the last answer took. */
  #waitedMs = 0;
  #watchdog: Timer | undefined;

  constructor(
    private readonly runtime: Runtime,
    failover: Failover,
    login: Login,
  ) {
    this.#stream = new SharedStream(runtime, failover, login, KEEP_ALIVE, {
      opened: () => {
        this.#unanswered = [];
        for (const ID of [...this.#pending.keys()]) this.#send(ID);
        this.#restartWatchdog();
      },
      received: (response) => {
        // When etcd's gRPC proxy fails to renew a lease, it answers with the time that is left. The watchdog asks again.
        const ttlMs = this.#pending.get(response.ID)?.ttlMs ?? 0;
        if (response.TTL > 0n && Number(response.TTL) * 1000 < ttlMs) return;
        this.#stalls = 0;
        const answered = this.#unanswered.shift();
        if (answered) this.#waitedMs = runtime.clock.monotonicMs() - answered.sentMs;
        this.#pending.get(response.ID)?.resolve({ alive: response.TTL > 0n, revision: revisionOf(response) });
        this.#pending.delete(response.ID);
        this.#restartWatchdog();
      },
      lockedOut: (error) => this.#fail([...this.#pending.keys()], error),
      // The other leases go on, on the next stream.
      denied: (cause) =>
        this.#fail(
          this.#unanswered.slice(0, 1).map(({ ID }) => ID),
          login.denial("write on every key of the lease", cause),
        ),
    });
  }

  renew(ID: bigint, ttlMs: number, signal: Signal): Promise<Renewal> {
    return abortable<Renewal>(signal, (resolve, reject) => {
      this.#pending.set(ID, { ttlMs, resolve, reject });
      if (this.#pending.size === 1 || ttlMs < this.#ttlMs) {
        this.#ttlMs = ttlMs;
        this.#restartWatchdog();
      }
      this.#stream.start();
      this.#send(ID);
      return () => {
        this.#pending.delete(ID);
        if (this.#pending.size === 0) this.#restartWatchdog();
      };
    });
  }

  #send(ID: bigint): void {
    this.#unanswered.push({ ID, sentMs: this.runtime.clock.monotonicMs() });
    this.#stream.send({ ID });
  }

  #fail(leases: readonly bigint[], error: Error): void {
    for (const ID of leases) {
      this.#pending.get(ID)?.reject(error);
      this.#pending.delete(ID);
    }
    this.#restartWatchdog();
  }

  #restartWatchdog(): void {
    this.#watchdog?.cancel();
    if (this.#pending.size === 0) return;
    const stallMs = Math.max(
      Math.min(this.#ttlMs * STALL_SHARE, STALL_MAX_MS),
      Math.min(this.#ttlMs * SLOW.shareMax, this.#waitedMs * SLOW.factor),
    );
    const waitMs = backoffMs({ firstMs: stallMs, maxMs: STALL_GROWTH_MAX * stallMs }, this.#stalls);
    this.#watchdog = this.runtime.clock.after(waitMs, () => {
      mark("client: renewals stalled");
      this.#stalls++;
      // A second silent stream in a row means a slow server, and a third would only queue behind it.
      void this.#stream.stalled(this.#stalls === 2);
    });
  }
}

import type { Timer } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import type { LeaseKeepAliveResponse } from "../../wire/generated/etcd_pb.js";
import type { Surroundings } from "../backoff.js";
import type { Renewal } from "../lease.js";
import { abortable, type Signal } from "../signals.js";
import type { Failover } from "./failover.js";
import { KEEP_ALIVE, type RequestOf, revisionOf } from "./methods.js";
import { SharedStream } from "./shared-stream.js";

/** A renewal starts with over half the TTL left. This much of the TTL may go on waiting for a silent stream. */
const PATIENCE_SHARE = 1 / 8;
const PATIENCE_MAX_MS = 500;
/** Patience doubles with each stall in a row, so that a server that is merely slow gets to answer. */
const DOUBLINGS_MAX = 4;

/** Renews all of a client's leases on one stream. */
export class Renewals {
  /** A lease has one renewal at a time, sent once per stream, so an answer can only be to that one. */
  readonly #pending = new Map<bigint, (renewal: Renewal) => void>();
  readonly #stream: SharedStream<RequestOf<typeof KEEP_ALIVE>, LeaseKeepAliveResponse>;
  /** The least that any pending renewal allows. */
  #patienceMs = PATIENCE_MAX_MS;
  #stalls = 0;
  #watchdog: Timer | undefined;

  constructor(
    private readonly surroundings: Surroundings,
    failover: Failover,
  ) {
    this.#stream = new SharedStream(surroundings, failover, KEEP_ALIVE, {
      opened: () => {
        for (const ID of this.#pending.keys()) this.#stream.send({ ID });
        this.#restartWatchdog();
      },
      received: (response) => {
        this.#stalls = 0;
        this.#pending.get(response.ID)?.({ alive: response.TTL > 0n, revision: revisionOf(response) });
        this.#pending.delete(response.ID);
        this.#restartWatchdog();
      },
    });
  }

  renew(ID: bigint, ttlMs: number, signal: Signal): Promise<Renewal> {
    return abortable<Renewal>(signal, (resolve) => {
      const patienceMs = Math.min(ttlMs * PATIENCE_SHARE, PATIENCE_MAX_MS);
      this.#pending.set(ID, resolve);
      if (this.#pending.size === 1 || patienceMs < this.#patienceMs) {
        this.#patienceMs = patienceMs;
        this.#restartWatchdog();
      }
      this.#stream.start();
      this.#stream.send({ ID });
      return () => {
        this.#pending.delete(ID);
        if (this.#pending.size === 0) this.#restartWatchdog();
      };
    });
  }

  #restartWatchdog(): void {
    this.#watchdog?.cancel();
    if (this.#pending.size === 0) return;
    this.#watchdog = this.surroundings.clock.after(this.#patienceMs * 2 ** this.#stalls, () => {
      mark("client: renewals stalled");
      this.#stalls = Math.min(this.#stalls + 1, DOUBLINGS_MAX);
      void this.#stream.stalled();
    });
  }
}

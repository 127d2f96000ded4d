import { present } from "../../base/assert.js";
import { mark } from "../../base/coverage.js";
import type { Leader } from "../../raft/leader.js";
import type { Lease } from "../../state/state.js";
import type { Applier } from "../applier.js";
import type { Availability } from "../availability.js";
import type { Context } from "../context.js";
import { OwnEntries } from "../writes/own-entries.js";

const VERDICTS_MAX = 1000;
/** Of the keys that one entry of expiries deletes, unless one lease has more. */
export const EXPIRY_KEYS_MAX = 4096;
/** The age of history is known to one part in this many. */
const AGE_SAMPLES = 20;
/** History that has passed its size is cut to this share, so that compactions are not too frequent. */
const HISTORY_KEPT_SHARE = 0.75;

/** Decides, while this member leads, on expiries, remaining times and compactions. */
export class Maintenance {
  readonly #entries: OwnEntries;
  /** The revision at past moments, oldest first. Followers keep them too, for when they lead. */
  readonly #samples: { readonly atMs: number; readonly revision: bigint }[] = [];
  #agedRevision = 0n;
  /** The leases whose remaining time this term has yet to log. */
  #pass: { readonly term: number; readonly leases: Iterator<Lease> } | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly availability: Availability,
  ) {
    this.#entries = new OwnEntries(context);
  }

  tick(): void {
    if (this.availability.withdrawn) return;
    this.#sampleRevision();
    const leader = this.#entries.decider;
    if (leader === undefined) return;
    this.#judgeLeases(leader);
    this.#compact(leader);
  }

  /** Drops what it has learnt from a state that may be wrong. */
  withdraw(): void {
    this.#samples.length = 0;
    this.#agedRevision = 0n;
    this.#pass = undefined;
  }

  #judgeLeases(leader: Leader): void {
    const { state, leaseClock } = this.applier;
    const ids = new Set(leaseClock.due(VERDICTS_MAX));
    // Whoever led before may restart with full TTLs and lead again, so each term logs every lease once.
    if (this.#pass?.term !== leader.term)
      this.#pass = { term: leader.term, leases: state.leases()[Symbol.iterator]() };
    while (ids.size < VERDICTS_MAX) {
      const next = this.#pass.leases.next();
      if (next.done) break;
      if (state.lease(next.value.id)) ids.add(next.value.id);
    }

    const verdicts = [...ids].map((id) => {
      const { renewedIndex } = present(state.lease(id), "the lease clock times only leases that exist");
      const remainingMs = present(leaseClock.remainingMs(id), "the lease clock times every lease");
      return { id, renewedIndex: BigInt(renewedIndex), remainingMs: BigInt(Math.ceil(remainingMs)) };
    });
    const ended = this.#firstToEnd(verdicts.filter(({ remainingMs }) => remainingMs === 0n));
    const running = verdicts.filter(({ remainingMs }) => remainingMs > 0n);
    if (ended.length > 0)
      this.#entries.propose(leader, { operation: { case: "expireLeases", value: { leases: ended } } });
    if (running.length > 0) {
      mark("leases: remaining time logged");
      this.#entries.propose(leader, { operation: { case: "noteRemaining", value: { leases: running } } });
    }
  }

  /** The others stay due, and so end in the next entries. */
  #firstToEnd<Verdict extends { readonly id: bigint }>(verdicts: Verdict[]): Verdict[] {
    let keys = 0;
    return verdicts.filter(({ id }, at) => {
      keys += this.applier.state.keys.countOf(id);
      return at === 0 || keys <= EXPIRY_KEYS_MAX;
    });
  }

  #compact(leader: Leader): void {
    const { state } = this.applier;
    const { historyMaxBytes } = this.context.settings;
    const bySize =
      state.historyBytes > historyMaxBytes ? state.revisionKeeping(historyMaxBytes * HISTORY_KEPT_SHARE) : 0n;
    const revision = bySize > this.#agedRevision ? bySize : this.#agedRevision;
    if (revision <= state.compactRevision || revision <= 1n) return;
    mark("history: compacted by the leader");
    this.#entries.propose(leader, { operation: { case: "compact", value: { revision } } });
  }

  #sampleRevision(): void {
    const { historyMaxAgeMs } = this.context.settings;
    if (historyMaxAgeMs === 0) return;
    const atMs = this.context.clock.monotonicMs();
    const samples = this.#samples;
    if (atMs - (samples.at(-1)?.atMs ?? Number.NEGATIVE_INFINITY) < historyMaxAgeMs / AGE_SAMPLES) return;
    samples.push({ atMs, revision: this.applier.state.revision });
    for (let oldest = samples[0]; oldest && atMs - oldest.atMs >= historyMaxAgeMs; oldest = samples[0]) {
      this.#agedRevision = oldest.revision;
      samples.shift();
    }
  }
}

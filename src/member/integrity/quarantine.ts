import { mark } from "../../base/coverage.js";
import type { Finding } from "../../protocol/generated/integrity_pb.js";
import { UNAPPLIED_MAX_BYTES } from "../../raft/leader.js";
import type { FrozenState } from "../../state/snapshot.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { Arrival } from "../snapshots/receiver.js";
import type { Evidence } from "./evidence.js";
import type { Scrubber } from "./scrubber.js";
import type { Standing } from "./standing.js";

/** Repairs count as repeated until there has been none for this long. */
export const REPAIRS_FORGOTTEN_AFTER_MS = 60 * 60_000;
const BACKOFF_DOUBLINGS_MAX = 7;

interface Parts {
  readonly applier: Applier;
  readonly standing: Standing;
  readonly scrubber: Scrubber;
  readonly evidence: Evidence;
  /** Called when the quarantine has begun or ended. */
  changed(): void;
}

/** A member's way out of service and back: its state is known to be wrong until a vouched one replaces it. */
export class Quarantine {
  readonly #context: Context;
  readonly #parts: Parts;
  /** When it last began or ended, or else when the member started. */
  #changedAtMs: number;
  /** The scrub whose vouched state it waits for. The log is kept from there on, to be applied again. */
  #target: { readonly index: number; readonly state: FrozenState | undefined } | undefined;
  #installing = false;

  constructor(context: Context, parts: Parts) {
    this.#context = context;
    this.#parts = parts;
    this.#changedAtMs = context.clock.monotonicMs();
  }

  get active(): boolean {
    return this.#parts.standing.facts.quarantine !== undefined;
  }

  /** How much longer it backs off. A member that keeps going wrong should mostly be out of service. */
  get backoffMs(): number {
    const { clock, settings } = this.#context;
    const { recentRepairs } = this.#parts.standing.facts;
    if (recentRepairs === 0) return 0;
    const waitMs = settings.repairBackoffMs * 2 ** Math.min(recentRepairs - 1, BACKOFF_DOUBLINGS_MAX);
    return Math.max(0, this.#changedAtMs + waitMs - clock.monotonicMs());
  }

  get wantsRepair(): boolean {
    return this.active && this.backoffMs === 0 && !this.#installing;
  }

  /** 0 if it can take none now. */
  get repairIndex(): number {
    return this.#target?.index ?? 0;
  }

  begin({ index, trusted }: Finding): void {
    mark(this.#context.raft.leadership ? "integrity: a leader was quarantined" : "integrity: quarantined");
    this.#changedAtMs = this.#context.clock.monotonicMs();
    this.#parts.standing.change({ quarantine: { index, trusted } });
    this.#parts.changed();
    if (this.backoffMs > 0) mark("integrity: repair backed off");
    this.aim();
  }

  /** Chooses the latest scrub to be repaired at, while the log still reaches back to it. */
  aim(): void {
    if (this.#installing) return;
    const { log } = this.#context.raft;
    const { applier, scrubber } = this.#parts;
    const scrub = this.wantsRepair ? scrubber.latest : undefined;
    const index = scrub?.header.index ?? -1;
    const keptMaxBytes = Math.max(UNAPPLIED_MAX_BYTES, applier.state.liveBytes);
    const reachable = index >= log.base.index && log.bytesBetween(index, log.appliedIndex) <= keptMaxBytes;
    if (reachable ? index === this.#target?.index : this.#target === undefined) return;
    this.#target = reachable ? { index, state: scrub?.state } : undefined;
    log.pin("repair", this.#target?.index);
  }

  tick(): void {
    const { standing } = this.#parts;
    this.aim();
    const calmMs = this.#context.clock.monotonicMs() - this.#changedAtMs;
    if (!this.active && standing.facts.recentRepairs > 0 && calmMs >= REPAIRS_FORGOTTEN_AFTER_MS)
      standing.change({ recentRepairs: 0 });
  }

  /** Hashes what has arrived, as it may have gone wrong on the way, and only then makes it the state. */
  async repair({ header, state, writer, sources }: Arrival, vouched: bigint): Promise<void> {
    const { raft, logger, wake } = this.#context;
    const { applier, standing, scrubber, evidence } = this.#parts;
    const target = this.#target;
    if (!this.active || target?.index !== header.index) return;
    this.#installing = true;
    try {
      const frozen = state.freeze();
      const hash = await scrubber.hash(header, frozen);
      if (hash === undefined) return;
      if (hash !== vouched) {
        mark("integrity: a repair was not what was vouched for");
        logger.warn({ index: header.index }, "dropped a repair that is not what the majority vouched for");
        return;
      }
      if (sources.length > 0) await standing.expectCopy(sources);
      await writer.replace(raft.log, () => {
        raft.log.rewind(header.index);
        raft.log.configurations.replace(header.index, header.configuration);
        applier.replace(state, header);
        scrubber.forget();
        standing.replaced(sources, "repair");
        if (target.state) evidence.compare(header.index, target.state, frozen);
        mark("integrity: repaired");
        this.end(header.index, "its state was replaced by the majority's");
        wake();
      });
    } finally {
      this.#installing = false;
    }
  }

  /** The state has been put right, in whatever way. Returns how many repairs in a row that makes. */
  countRepair(): number {
    const { standing } = this.#parts;
    const recentRepairs = standing.facts.recentRepairs + 1;
    this.#changedAtMs = this.#context.clock.monotonicMs();
    standing.change({ recentRepairs });
    this.#context.repaired();
    return recentRepairs;
  }

  end(index: number, how: string): void {
    const { chronicle, logger } = this.#context;
    const { standing, changed } = this.#parts;
    const recentRepairs = this.countRepair();
    standing.change({ quarantine: undefined });
    logger.warn({ index, how, recentRepairs }, "repaired, and serves again");
    changed();
    chronicle.record("repair", "was repaired, and serves again", `${how}, as of index ${index}`);
  }
}

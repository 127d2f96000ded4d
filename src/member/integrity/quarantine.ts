import { mark } from "../../base/coverage.js";
import type { Finding } from "../../protocol/generated/integrity_pb.js";
import { UNAPPLIED_MAX_BYTES } from "../../raft/leader.js";
import type { FrozenState } from "../../state/snapshot.js";
import type { Applier } from "../applier.js";
import type { Availability } from "../availability.js";
import type { Context } from "../context.js";
import { REPAIRS_FORGOTTEN_AFTER_MS } from "../settings.js";
import type { EventRecorder } from "../timeline/recorder.js";
import type { Scrubber } from "./scrubber.js";
import type { IntegrityStatus } from "./status.js";

const BACKOFF_DOUBLINGS_MAX = 7;

/** A member's way out of service and back: its state is known to be wrong until a vouched one replaces it. */
export class Quarantine {
  /** When it last began or ended, or else when the member started. */
  #changedAtMs: number;
  /** The scrub whose vouched state it waits for. The log is kept from there on, to be applied again. */
  #target: { readonly index: number; readonly state: FrozenState | undefined } | undefined;
  #installing = false;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly status: IntegrityStatus,
    private readonly scrubber: Scrubber,
    private readonly availability: Availability,
    private readonly events: EventRecorder,
  ) {
    this.#changedAtMs = context.clock.monotonicMs();
  }

  /** How much longer it backs off. A member that keeps going wrong should mostly be out of service. */
  get backoffMs(): number {
    const { clock, settings } = this.context;
    const { recentRepairs } = this.status.facts;
    if (recentRepairs === 0) return 0;
    const waitMs = settings.repairBackoffMs * 2 ** Math.min(recentRepairs - 1, BACKOFF_DOUBLINGS_MAX);
    return Math.max(0, this.#changedAtMs + waitMs - clock.monotonicMs());
  }

  get wantsRepair(): boolean {
    return this.status.quarantined && this.backoffMs === 0 && !this.#installing;
  }

  /** 0 if it can take none now. */
  get repairIndex(): number {
    return this.#target?.index ?? 0;
  }

  begin({ index, trusted }: Finding): void {
    mark(this.context.raft.leadership ? "integrity: a leader was quarantined" : "integrity: quarantined");
    this.#changedAtMs = this.context.clock.monotonicMs();
    this.status.change({ quarantine: { index, trusted } });
    this.availability.update();
    if (this.backoffMs > 0) mark("integrity: repair backed off");
    this.chooseTarget();
  }

  /** Chooses the latest scrub to be repaired at, while the log still reaches back to it. */
  chooseTarget(): void {
    if (this.#installing) return;
    const { log } = this.context.raft;
    const { applier, scrubber } = this;
    const scrub = this.wantsRepair ? scrubber.latest : undefined;
    const index = scrub?.header.index ?? -1;
    const keptMaxBytes = Math.max(UNAPPLIED_MAX_BYTES, applier.state.liveBytes);
    const reachable = index >= log.base.index && log.bytesBetween(index, log.appliedIndex) <= keptMaxBytes;
    if (reachable ? index === this.#target?.index : this.#target === undefined) return;
    this.#target = reachable ? { index, state: scrub?.state } : undefined;
    log.pin("repair", this.#target?.index);
  }

  tick(): void {
    const { status } = this;
    this.chooseTarget();
    const calmMs = this.context.clock.monotonicMs() - this.#changedAtMs;
    if (!this.status.quarantined && status.facts.recentRepairs > 0 && calmMs >= REPAIRS_FORGOTTEN_AFTER_MS)
      status.change({ recentRepairs: 0 });
  }

  /**
   * Runs `install` if this is the repair that it waits for, and chooses no other meanwhile. `own` is what this
   * member's state was at that index.
   */
  async repairAt(index: number, install: (own: FrozenState | undefined) => Promise<void>): Promise<void> {
    const target = this.#target;
    if (!this.status.quarantined || target?.index !== index) return;
    this.#installing = true;
    try {
      await install(target.state);
    } finally {
      this.#installing = false;
    }
  }

  end(index: number, how: string): void {
    const recentRepairs = this.#countRepair();
    this.status.change({ quarantine: undefined });
    this.context.logger.warn({ index, how, recentRepairs }, "repaired, and serves again");
    this.availability.update();
    this.events.repaired("was repaired, and serves again", `${how}, as of index ${index}`);
  }

  /** A rebuild needs no quarantine, but counts toward the back-off like any other repair. */
  rebuilt(index: number): void {
    const fields = { index, recentRepairs: this.#countRepair() };
    this.context.logger.warn(fields, "its state in memory was wrong, and was rebuilt from its own files");
    const reason = `its memory differed from them at index ${index}`;
    this.events.repaired("rebuilt its state from its own files", reason);
  }

  /** Returns how many repairs in a row that makes. */
  #countRepair(): number {
    const recentRepairs = this.status.facts.recentRepairs + 1;
    this.#changedAtMs = this.context.clock.monotonicMs();
    this.status.change({ recentRepairs });
    return recentRepairs;
  }
}

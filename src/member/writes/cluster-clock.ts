import type { Clock } from "../../base/clock.js";
import { JUMP_MAX } from "../../state/jumps.js";
import { MEMBERS_MAX } from "../membership/edits.js";

/** A machine that has lost the time says 1970, or the year in which it was built. */
const EARLIEST_MS = Date.UTC(2026, 0);
/** Clocks that differ by less than this agree. */
const TOLERANCE_MS = 60_000;
/** A peer's clock may have been set right since an older reading. */
const READING_AGE_MAX_MS = 10_000;

/** No cluster makes a million revisions a second, so none that began at an earlier time has got this far. */
export function revisionAt(wallMs: number): bigint {
  return BigInt(Math.floor(wallMs)) * 1000n;
}

/** The time of day by all the members' clocks, so that one wrong clock does not move the revision for good. */
export class ClusterClock {
  readonly #clock: Clock;
  /** By member, least recently heard first. */
  readonly #readings = new Map<bigint, { readonly wallMs: number; readonly atMs: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  heard(member: bigint, wallMs: number): void {
    this.#readings.delete(member);
    this.#readings.set(member, { wallMs, atMs: this.#clock.monotonicMs() });
    const [oldest] = this.#readings.keys();
    if (oldest !== undefined && this.#readings.size > MEMBERS_MAX) this.#readings.delete(oldest);
  }

  /**
   * This member's own time, unless it is far from the median. Of two middle readings the earlier counts, because a
   * jump that is too short can be made up for, and one that is too long cannot. Undefined if no clock can be right.
   */
  wallMs(): number | undefined {
    const [ownMs, nowMs] = [this.#clock.wallMs(), this.#clock.monotonicMs()];
    const others = [...this.#readings.values()]
      .filter(({ atMs }) => nowMs - atMs <= READING_AGE_MAX_MS)
      .map(({ wallMs, atMs }) => wallMs + nowMs - atMs);
    const possible = [ownMs, ...others]
      .filter((wallMs) => wallMs >= EARLIEST_MS && revisionAt(wallMs) <= JUMP_MAX)
      .sort((a, b) => a - b);
    const medianMs = possible[(possible.length - 1) >> 1];
    return medianMs !== undefined && Math.abs(ownMs - medianMs) < TOLERANCE_MS ? ownMs : medianMs;
  }
}

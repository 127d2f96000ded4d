import type { Timer } from "../../base/clock.js";
import type { TrafficSample } from "../../protocol/dashboard.js";
import type { RequestTotals } from "../traffic/traffic.js";
import type { UiMember } from "./member.js";

export const SAMPLE_PERIOD_MS = 2000;
const KEPT_MS = 5 * 60_000;

type Sample = Omit<TrafficSample, "ageMs">;

/** The last minutes of a member's requests. It samples while nobody looks, as people look after the event. */
export class TrafficLog {
  readonly #samples: [atMs: number, Sample][] = [];
  #timer: Timer | undefined;

  constructor(
    private readonly member: Pick<UiMember, "clock" | "ended">,
    private readonly totals: () => RequestTotals,
  ) {
    this.#sampleFrom(totals(), member.clock.monotonicMs());
    void member.ended.then(() => this.#timer?.cancel());
  }

  get samples(): TrafficSample[] {
    const nowMs = this.member.clock.monotonicMs();
    return this.#samples
      .map(([atMs, sample]) => ({ ageMs: Math.round(nowMs - atMs), ...sample }))
      .filter(({ ageMs }) => ageMs <= KEPT_MS);
  }

  #sampleFrom(before: RequestTotals, beforeMs: number): void {
    const { clock } = this.member;
    this.#timer = clock.after(SAMPLE_PERIOD_MS, () => {
      const [now, nowMs] = [this.totals(), clock.monotonicMs()];
      const kept = this.#samples.push([nowMs, sampleOf(before, now, nowMs - beforeMs)]);
      if (kept > KEPT_MS / SAMPLE_PERIOD_MS) this.#samples.shift();
      this.#sampleFrom(now, nowMs);
    });
  }
}

function sampleOf(before: RequestTotals, now: RequestTotals, periodMs: number): Sample {
  const rate = (read: (totals: RequestTotals) => number): number =>
    rounded((1000 * (read(now) - read(before))) / periodMs);
  const counts = now.counts.map((count, at) => count - (before.counts[at] ?? 0));
  return {
    perSecond: rate(({ reads, writes, refused }) => reads + writes + refused),
    refusedPerSecond: rate(({ refused }) => refused),
    medianMs: quantileMs(0.5, counts, now.boundsMs),
    p99Ms: quantileMs(0.99, counts, now.boundsMs),
  };
}

/** As Prometheus does: evenly within a bucket, and the last bound for whatever took longer. */
function quantileMs(share: number, counts: readonly number[], boundsMs: readonly number[]): number | null {
  let rank = share * counts.reduce((sum, count) => sum + count, 0);
  for (const [at, count] of counts.entries()) {
    const lowMs = boundsMs[at - 1] ?? 0;
    if (count > 0 && rank <= count)
      return rounded(lowMs + (((boundsMs[at] ?? lowMs) - lowMs) * rank) / count);
    rank -= count;
  }
  return null;
}

function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}

// Whether a process's memory and disk use stay level.
import type { Sample, Usage } from "../journal.js";

/** By then history, the log in memory and the segments on disk have each been full. */
const WARM_UP_MS = 5 * 60_000;
/** Each third of what follows then spans a whole cycle of log and snapshot. */
export const LEVEL_RUN_MIN_MS = 15 * 60_000;
const GROWTH_MAX = 0.15;
/** A disk's peak varies by a segment of the log, with where in one the snapshots happen to fall. */
const SLACK_BYTES = { memory: 0, disk: 32 * 2 ** 20 };

export interface Trend {
  readonly name: string;
  readonly what: "memory" | "disk";
  readonly earlyBytes: number;
  readonly lateBytes: number;
  readonly level: boolean;
}

/** Compares the first and the last third of the time after the warm-up. Empty unless one process ran long enough. */
export function trendsOf(name: string, samples: readonly Sample[]): Trend[] {
  const pid = samples.at(-1)?.usage[name]?.pid;
  const life = samples.flatMap(({ atMs, usage }) =>
    usage[name] && usage[name].pid === pid ? { atMs, ...usage[name] } : [],
  );
  const [bornMs, lastMs] = [life[0]?.atMs ?? 0, life.at(-1)?.atMs ?? 0];
  if (lastMs - bornMs < LEVEL_RUN_MIN_MS) return [];
  const warm = life.filter(({ atMs }) => atMs >= bornMs + WARM_UP_MS);
  const third = Math.ceil(warm.length / 3);
  const trend = (what: Trend["what"], figureOf: (usages: Usage[]) => number): Trend => {
    const [earlyBytes, lateBytes] = [figureOf(warm.slice(0, third)), figureOf(warm.slice(-third))];
    return {
      name,
      what,
      earlyBytes,
      lateBytes,
      level: lateBytes <= earlyBytes * (1 + GROWTH_MAX) + SLACK_BYTES[what],
    };
  };
  // Memory has spikes that mean nothing, while a disk fills and empties in a cycle whose top is what counts.
  const memory = trend("memory", (usages) => median(usages.map(({ memoryBytes }) => memoryBytes)));
  const disk = trend("disk", (usages) => Math.max(...usages.map(({ diskBytes = 0 }) => diskBytes)));
  return disk.lateBytes > 0 ? [memory, disk] : [memory];
}

export function describeTrend({ name, what, earlyBytes, lateBytes }: Trend): string {
  const mebibytes = (bytes: number): number => Math.round(bytes / 2 ** 20);
  return `${name}'s ${what} went from ${mebibytes(earlyBytes)} to ${mebibytes(lateBytes)} MiB`;
}

function median(values: number[]): number {
  return values.sort((a, b) => a - b)[values.length >> 1] ?? 0;
}

// What every measure of speed reports: the rate, two latencies, and what an operation costs the servers.
import type { ServerProcess } from "../harness/servers.js";
import { cpuMs } from "./machine.js";
import { check, type Figure, type Target } from "./measure.js";

export interface Pace {
  readonly perSecond: number;
  /** One for each operation. */
  readonly latenciesMs: readonly number[];
}

export function paceFigures(title: string, target?: Target): Figure[] {
  return [
    { title, unit: "per s", target },
    { title: "p50 latency", unit: "ms" },
    { title: "p99 latency", unit: "ms" },
    { title: "CPU of all members for each", unit: "µs" },
  ];
}

/** Does the work, and resolves to a number for each of `paceFigures`. */
export async function paceOf(
  members: readonly Pick<ServerProcess, "child">[],
  work: () => Promise<Pace>,
): Promise<number[]> {
  const usedMs = (): number => members.reduce((sum, member) => sum + cpuMs(member), 0);
  const beforeMs = usedMs();
  const { perSecond, latenciesMs } = await work();
  const eachUs = (1000 * (usedMs() - beforeMs)) / latenciesMs.length;
  const sorted = Float64Array.from(latenciesMs).sort();
  return [perSecond, percentile(sorted, 50), percentile(sorted, 99), eachUs];
}

/** The least value that this share of them do not exceed. */
export function percentile(sorted: ArrayLike<number>, percent: number): number {
  const value = sorted[Math.ceil((sorted.length * percent) / 100) - 1];
  check(value !== undefined, "no operation was timed");
  return value;
}

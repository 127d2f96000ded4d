import { until } from "../harness/until.js";

const RETRY_MS = 200;

/** Linux has one monotonic clock for all processes, so their times can be compared. */
export function machineMs(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

/** Repeats an attempt until it neither throws nor gives false. `what` completes "waited for". */
export async function retry<T>(
  what: string,
  limitMs: number,
  attempt: () => T | false | Promise<T | false>,
): Promise<T> {
  // Boxed, as an attempt may succeed with nothing.
  const succeeded = async (): Promise<[T] | false> => {
    const result = await attempt();
    return result !== false && [result];
  };
  const [result] = await until(succeeded, { what, limitMs, intervalMs: RETRY_MS, retryErrors: true });
  return result;
}

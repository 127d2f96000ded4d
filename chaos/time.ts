import { setTimeout as sleep } from "node:timers/promises";
import { formatDuration } from "../src/base/duration.js";
import { messageOf } from "../src/base/errors.js";

const RETRY_MS = 200;

/** Linux has one monotonic clock for all processes, so their times can be compared. */
export function machineMs(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

/** Something did not happen in time. On a slow machine that proves nothing, so it is never more than "unknown". */
export class OutOfPatience extends Error {}

/** Repeats an attempt until it neither throws nor gives false. `what` completes "waited for". */
export async function until<T>(
  what: string,
  patienceMs: number,
  attempt: () => T | false | Promise<T | false>,
): Promise<T> {
  let cause = "";
  for (const endMs = machineMs() + patienceMs; machineMs() < endMs; await sleep(RETRY_MS)) {
    try {
      const result = await attempt();
      if (result !== false) return result;
    } catch (error) {
      cause = `: ${messageOf(error)}`;
    }
  }
  throw new OutOfPatience(`waited ${formatDuration(patienceMs)} for ${what}${cause}`);
}

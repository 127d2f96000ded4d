import { setTimeout as sleep } from "node:timers/promises";
import { formatDuration } from "../src/base/duration.js";
import { messageOf } from "../src/base/errors.js";

/** Only catches a hang, and does so before the test's own time is up. */
const LIMIT_MS = 50_000;
const INTERVAL_MS = 10;

type Falsy = false | 0 | 0n | "" | null | undefined;

export interface UntilOptions {
  /** Completes "waited for". Default: the source of the check. */
  readonly what?: string;
  readonly limitMs?: number;
  readonly intervalMs?: number;
  /** A check that throws is tried again. Otherwise its error ends the wait. */
  readonly retryErrors?: boolean;
}

export class WaitTimeoutError extends Error {}

/** Polls, and resolves to the first truthy result. */
export async function until<T>(
  check: () => T | Falsy | Promise<T | Falsy>,
  { what, limitMs = LIMIT_MS, intervalMs = INTERVAL_MS, retryErrors = false }: UntilOptions = {},
): Promise<T> {
  let cause: unknown;
  for (const endMs = performance.now() + limitMs; ; await sleep(intervalMs)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      if (!retryErrors) throw error;
      cause = error;
    }
    if (performance.now() < endMs) continue;
    const why = cause === undefined ? "" : `: ${messageOf(cause)}`;
    throw new WaitTimeoutError(`waited ${formatDuration(limitMs)} for ${what ?? check}${why}`, { cause });
  }
}

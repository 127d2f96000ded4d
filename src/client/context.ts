import type { Limiter } from "../base/limiter.js";
import type { Engine } from "./engine.js";
import type { RequestQueue } from "./request-queue.js";
import type { Runtime } from "./runtime.js";
import type { Signal } from "./signals.js";

/** What the parts of one client share. */
export interface Context extends Runtime {
  readonly engine: Engine;
  readonly queue: RequestQueue;
  /** Held by each campaign that may wait, until it has its place in a queue. */
  readonly joining: Limiter;
  /** Names this process in the ids that contenders get by default. */
  readonly processName: string;
  /** Aborts, with a `ClosedError`, when `close()` begins. */
  readonly closing: Signal;
  /** Takes the failures that have no caller to go to. */
  warn(error: unknown): void;
  /** Makes `close()` wait for this work before it disconnects. */
  track(work: Promise<unknown>): void;
}

/** Calls the user's code now, and sends what it throws or rejects with to `report`. */
export async function guarded(callback: () => unknown, report: (error: unknown) => void): Promise<void> {
  try {
    await callback();
  } catch (error) {
    report(error);
  }
}

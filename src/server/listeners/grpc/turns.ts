// Shares the event loop between clients' connections and all else, above all Raft's timers and peers.
// Node would read 2 MiB from each socket in one turn, which can be seconds of work.
import { mark } from "../../../base/coverage.js";

/** How long new work is done in one turn, and then again how long the work that had to wait. */
export const WORK_MAX_MS = 10;

export interface Work {
  /** Does a small part, and returns whether more is left. */
  slice(): boolean;
}

// There is one event loop to a thread, however many ports it serves.
const waiting = new Set<Work>();
/** While there is one, or any work waits, `endTurn` is due. */
let deadlineMs: number | undefined;

/** The turn's time runs from the first question. */
export function turnHasTime(): boolean {
  if (deadlineMs !== undefined) return performance.now() < deadlineMs;
  deadlineMs = performance.now() + WORK_MAX_MS;
  if (waiting.size === 0) setImmediate(endTurn);
  return true;
}

/** Does all of the work: now as far as this turn has time, and the rest in rotation with the others'. */
export function workInTurn(work: Work): void {
  if (waiting.has(work)) return;
  while (turnHasTime()) if (!work.slice()) return;
  mark("grpc: a connection waited for its turn");
  waiting.add(work);
}

/** Does none of it now. */
export function workLater(work: Work): void {
  turnHasTime();
  waiting.add(work);
}

function endTurn(): void {
  deadlineMs = performance.now() + WORK_MAX_MS;
  for (const work of waiting) {
    waiting.delete(work);
    if (work.slice()) waiting.add(work);
    if (!turnHasTime()) break;
  }
  deadlineMs = undefined;
  if (waiting.size > 0) setImmediate(endTurn);
}

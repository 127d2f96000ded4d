import type { Clock } from "../../../base/clock.js";
import type { Following } from "../../engine.js";
import { CompactedError } from "../../errors.js";
import type { WatchEvent } from "../../kv-api.js";
import { Scope, type Signal } from "../../signals.js";
import type { AwaitTurnCalls } from "./await-turn.js";
import type { Continuity } from "./continuity.js";
import type { KeyRange } from "./key-range.js";
import type { Renewals } from "./renewals.js";
import type { Requests } from "./requests.js";
import type { Watches } from "./watches.js";

/** What all contenders of one client share. */
export interface Services {
  readonly clock: Clock;
  readonly continuity: Continuity;
  readonly requests: Requests;
  readonly renewals: Renewals;
  readonly awaitTurn: AwaitTurnCalls;
  readonly watches: Watches;
}

/** When something was read. */
export interface Since {
  readonly revision: bigint;
  /** From `Continuity`, before the read. */
  readonly sameProcess: Signal;
}

/** Waits for a change after a read. Resolves to `undefined` if a compaction or a restore may have hidden one. */
export async function nextChange(
  { watches }: Services,
  range: KeyRange,
  { revision, sameProcess }: Since,
  following: Following,
  matters: (event: WatchEvent<Uint8Array>) => boolean = () => true,
): Promise<WatchEvent<Uint8Array> | undefined> {
  const signal = new Scope(following.signal, sameProcess);
  try {
    for await (const event of watches.watch(range, revision + 1n, { ...following, signal }))
      if (matters(event)) return event;
  } catch (error) {
    following.signal.throwIfAborted();
    if (!(error instanceof CompactedError) && !sameProcess.aborted) throw error;
  } finally {
    signal.abort();
  }
  return undefined;
}

import type { Clock } from "../../base/clock.js";
import type { Following } from "../engine.js";
import { CompactedError } from "../errors.js";
import type { WatchEvent } from "../kv-api.js";
import type { KeyRange } from "./key-range.js";
import type { Renewals } from "./renewals.js";
import type { Requests } from "./requests.js";
import type { Turns } from "./turns.js";
import type { Watches } from "./watches.js";
import type { Window } from "./window.js";

/** What all contenders of one client share. */
export interface Services {
  readonly clock: Clock;
  readonly requests: Requests;
  readonly renewals: Renewals;
  /** Holds the campaigns that have yet to join their queues. */
  readonly joining: Window;
  readonly turns: Turns;
  readonly watches: Watches;
}

/** Waits for a change after this revision. Resolves to `undefined` if compaction may have hidden one. */
export async function nextChange(
  { watches }: Services,
  range: KeyRange,
  revision: bigint,
  following: Following,
  matters: (event: WatchEvent<Uint8Array>) => boolean = () => true,
): Promise<WatchEvent<Uint8Array> | undefined> {
  try {
    for await (const event of watches.watch(range, revision + 1n, following))
      if (matters(event)) return event;
  } catch (error) {
    if (!(error instanceof CompactedError)) throw error;
  }
  return undefined;
}

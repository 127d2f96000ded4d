// Waits until a Lease may be taken, and takes it. There is no queue: the first write wins.
import { mark } from "../../../base/coverage.js";
import { Backoff } from "../../backoff.js";
import type { Campaign, Win } from "../../engine.js";
import { UnsupportedError } from "../../errors.js";
import { abortable, type Signal, scoped, settlesWithin } from "../../signals.js";
import { Claim, RELEASE_WAIT_MS } from "./claim.js";
import type { Parts } from "./parts.js";
import type { LeaseRecord } from "./record.js";
import { Tracker } from "./tracker.js";
import { confirm } from "./win.js";

const PAUSE_AFTER_RACE = { firstMs: 10, maxMs: 200 };

export function campaign(parts: Parts, terms: Campaign): Promise<Win | undefined> {
  return scoped([terms.signal], async (signal) => {
    const { name, id, wait } = terms;
    const tracker = new Tracker(parts, name, signal);
    const afterRace = new Backoff(parts, PAUSE_AFTER_RACE);
    let { onWait, replaceStale } = terms;
    /** The Lease as it last was while someone held it. */
    let awaited: LeaseRecord | undefined;
    let vanishedUntilMs: number | undefined;
    for (; ; replaceStale = false) {
      const { record, holder, lapsed, overdue } = await tracker.next(vanishedUntilMs);
      if (record?.spec.strategy) throw coordinated(name);
      if (!record && awaited) {
        // Deleting a Lease does not stop its holder, who may have renewed it a moment before.
        mark("kubernetes: a waiter outwaits the holder of a deleted Lease");
        vanishedUntilMs ??= parts.clock.monotonicMs() + awaited.durationMs;
        if (parts.clock.monotonicMs() < vanishedUntilMs) continue;
      }
      vanishedUntilMs = undefined;
      if (holder && !lapsed && !(replaceStale && holder.id === id)) {
        // Were it to give up on a holder that seems dead, a process that tries once would never get in.
        if (!wait && !overdue) return undefined;
        awaited = record;
        onWait?.(holder);
        onWait = undefined;
        continue;
      }
      const win = await take(parts, new Claim(parts, terms), record, signal);
      if (win) return win;
      await afterRace.pause(signal);
      tracker.hurry();
    }
  });
}

async function take(
  parts: Parts,
  claim: Claim,
  seen: LeaseRecord | undefined,
  signal: Signal,
): Promise<Win | undefined> {
  signal.throwIfAborted();
  // The signal does not cut the write short, so that its outcome is learnt and can be undone.
  const acquiring = claim.acquire(seen);
  try {
    const acquired = await abortable<boolean>(signal, (resolve, reject) => {
      acquiring.then(resolve, reject);
      return () => {};
    });
    return acquired ? await confirm(parts, claim, signal) : undefined;
  } catch (error) {
    const undo = (): Promise<void> => claim.release();
    await settlesWithin(parts.clock, RELEASE_WAIT_MS, acquiring.then(undo, undo));
    throw error;
  }
}

function coordinated(name: string): Error {
  return new UnsupportedError(
    `the Lease ${name} has a spec.strategy, so the API server picks its holder; coordinated leader ` +
      "election is not supported, so use another name",
  );
}

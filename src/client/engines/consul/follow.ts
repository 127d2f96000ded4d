// Blocking queries: how to hear of a change on a store that keeps no history.

import type { Following } from "../../engine.js";
import { UnavailableError } from "../../errors.js";
import { pause } from "../../runtime.js";
import type { Signal } from "../../signals.js";
import type { Requests } from "./requests.js";
import { readRequest, type Snapshot, type Span, type Stored, snapshotOf } from "./wire.js";

/** Short, because until it is over a silent server looks like a quiet one. */
export const WAIT_MS = 10_000;
/** Consul adds up to this share of the wait. */
const WAIT_JITTER = 1 / 16;
const WAIT_MARGIN_MS = 5000;
/** A missing key has the whole store's index, so on a busy store its queries do not block. */
const IDLE_PAUSE_MS = 250;

interface Reading extends Following {
  /**
   * For a contender, its TTL. An outage that lasts so long ends its session, so a read that goes on failing is
   * refused for its own sake, and throws.
   */
  readonly staleMaxMs?: number;
}

/** Reads through any outage, and tells of it once. */
export async function readThroughOutages(
  requests: Requests,
  span: Span,
  reading: Reading,
): Promise<Snapshot> {
  const { signal, onStale, staleMaxMs = Infinity } = reading;
  for (let staleAtMs: number | undefined; ; ) {
    try {
      return snapshotOf(await requests.ask(readRequest(span), { signal }));
    } catch (error) {
      if (signal.aborted || !(error instanceof UnavailableError)) throw error;
      const nowMs = requests.network.clock.monotonicMs();
      if (staleAtMs === undefined) onStale?.(error);
      staleAtMs ??= nowMs;
      if (nowMs - staleAtMs >= staleMaxMs) throw error;
    }
  }
}

export function differ(a: Snapshot, b: Snapshot): boolean {
  if (a.entries.length !== b.entries.length) return true;
  return (
    a.entries.length > 0 &&
    (a.index !== b.index || a.entries.some((each, at) => !isSame(each, b.entries[at])))
  );
}

/** The index alone does not say: a Consul that was wiped counts from the start again. */
export function isSame(a: Stored, b: Stored | undefined): boolean {
  return (
    a.modRevision === b?.modRevision &&
    a.key === b.key &&
    a.session === b.session &&
    Buffer.compare(a.value, b.value) === 0
  );
}

/**
 * Waits about so long for the span to differ from `known`, and resolves to it as it is then. If it resolves to
 * `undefined`, nothing is known and the caller must read: a failed query is no news of a loss.
 */
export async function awaitChange(
  requests: Requests,
  span: Span,
  known: Snapshot,
  signal: Signal,
  waitMs = WAIT_MS,
): Promise<Snapshot | undefined> {
  const { clock } = requests.network;
  const startMs = clock.monotonicMs();
  const request = readRequest(span, `&index=${known.index}&wait=${Math.ceil(waitMs)}ms`);
  const response = await requests.poll(request, waitMs * (1 + WAIT_JITTER) + WAIT_MARGIN_MS, signal);
  const snapshot = response && snapshotOf(response);
  const hasty = clock.monotonicMs() - startMs < IDLE_PAUSE_MS;
  if (!hasty || (snapshot && differ(known, snapshot))) return snapshot;
  await pause(requests.network, IDLE_PAUSE_MS, signal);
  return undefined;
}

/** Yields the span now and whenever it differs. `awaited` says that a query was waiting when it changed. */
export async function* follow(
  requests: Requests,
  span: Span,
  following: Reading,
): AsyncGenerator<Snapshot & { readonly awaited: boolean }> {
  let last: Snapshot | undefined;
  let fresh = false;
  for (;;) {
    const heard: Snapshot | undefined =
      last && fresh ? await awaitChange(requests, span, last, following.signal) : undefined;
    const snapshot: Snapshot = heard ?? (await readThroughOutages(requests, span, following));
    fresh = last !== undefined && !differ(last, snapshot);
    last = snapshot;
    if (!fresh) yield { ...snapshot, awaited: heard !== undefined };
  }
}

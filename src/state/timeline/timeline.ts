import { BTree } from "../../base/btree.js";
import { Ending, Layout } from "../../protocol/generated/timeline_pb.js";
import type { Digest } from "../digest.js";
import { ascending, type Text } from "../text.js";
import { Archive } from "./archive.js";
import { type Event, type EventFields, eventOf, feedEvent, includes, withEvent } from "./events.js";
import { type Contender, Queues } from "./queues.js";
import {
  type Claim,
  clipped,
  feedTenure,
  isHeld,
  type LockName,
  type Tenure,
  tenureBytes,
} from "./tenure.js";

/** The last moment that a `Date` can hold. */
export const TIME_MAX_MS = 8.64e15;

function byLockName(a: LockName, b: LockName): number {
  return ascending(a.name, b.name) || a.layout - b.layout;
}

export interface FrozenTimeline {
  readonly sequence: number;
  readonly timeMs: number;
  /** Both in order of sequence. */
  readonly tenures: Iterable<Tenure>;
  readonly events: readonly Event[];
  /** The indexes. */
  readonly held: Iterable<Tenure>;
  readonly contenders: Iterable<Contender>;
}

/** Who holds each election and lock, who did before, and what befell the cluster. No decision rests on it. */
export class Timeline {
  readonly queues = new Queues();
  /** Held and ended alike. */
  readonly #tenures = new BTree<number, Tenure>(undefined, ascending);
  readonly #held = new BTree<LockName, Tenure>(undefined, byLockName);
  readonly #archive = new Archive();
  #events: readonly Event[] = [];
  #heldBytes = 0;
  #sequence = 0;
  #timeMs = 0;

  /** Of the part that grows with the keys. The rest has a fixed bound. */
  get bytes(): number {
    return this.#heldBytes + this.queues.bytes;
  }

  get sequence(): number {
    return this.#sequence;
  }

  get heldCount(): number {
    return this.#held.size;
  }

  /** Oldest first. */
  get events(): readonly Event[] {
    return this.#events;
  }

  holderOf(lock: LockName): Tenure | undefined {
    return this.#held.get(lock);
  }

  /** In order of name. The state must not change until the caller is done. */
  heldFrom(name: Text): Iterable<Tenure> {
    return this.#held.values({ name, layout: Layout.QUEUE });
  }

  /** Newest first. The state must not change until the caller is done. */
  *tenuresBefore(sequence: number): Generator<Tenure> {
    for (const [, tenure] of this.#tenures.entriesReversed(sequence - 1)) yield tenure;
  }

  /** Newest first. */
  tenuresOf(name: Text): Tenure[] {
    const tenures = [...this.#archive.of(name)];
    for (const tenure of this.heldFrom(name)) {
      if (tenure.name !== name) break;
      tenures.push(tenure);
    }
    return tenures.sort((a, b) => b.sequence - a.sequence);
  }

  hasEvent(id: string): boolean {
    return includes(this.#events, id);
  }

  /** Taken as it comes. Holding on to the highest would let one clock that ran ahead stop time for good. */
  setTime(timeMs: number, digest: Digest): void {
    this.#timeMs = Math.min(timeMs, TIME_MAX_MS);
    digest.number(this.#timeMs);
    const restore = this.#undatedRestore;
    if (restore) this.#events = this.#events.with(-1, { ...restore, atMs: this.#timeMs });
  }

  begin({ name, layout }: LockName, { owner, value, token }: Claim, digest?: Digest): void {
    const tenure: Tenure = {
      sequence: ++this.#sequence,
      name,
      layout,
      owner,
      value: clipped(value),
      token,
      beganMs: this.#timeMs,
      endedMs: 0,
      ending: Ending.NOT_YET,
    };
    this.addTenure(tenure);
    if (digest) feedTenure(digest, tenure);
  }

  end(held: Tenure, ending: Ending, digest?: Digest): void {
    this.#held.delete(held);
    this.#tenures.delete(held.sequence);
    this.#heldBytes -= tenureBytes(held);
    const endedMs = Math.max(held.beganMs, this.#timeMs);
    const tenure = { ...held, sequence: ++this.#sequence, endedMs, ending };
    this.addTenure(tenure);
    if (digest) feedTenure(digest, tenure);
  }

  recordEvent(fields: EventFields, digest: Digest): void {
    const event = eventOf(fields, this.#sequence + 1, this.#timeMs);
    if (this.hasEvent(event.id)) return;
    this.#sequence++;
    this.addEvent(event);
    feedEvent(digest, event);
  }

  /** The new cluster's first entry dates it. Until then a higher revision replaces it. */
  beginAt(revision: bigint): void {
    const earlier = this.#undatedRestore;
    if (earlier) this.#events = this.#events.slice(0, -1);
    const upTo = this.#timeMs > 0 ? `, whose last write was at ${new Date(this.#timeMs).toISOString()}` : "";
    const fields = {
      ...{ id: `restore ${revision}`, kind: "restore", member: "" },
      summary: `the cluster began anew at revision ${revision}`,
      reason: `it was restored from a backup${upTo}; whatever happened after that is not in this record`,
    };
    this.addEvent(eventOf(fields, earlier?.sequence ?? ++this.#sequence, 0));
  }

  /** Safe from later changes. */
  freeze(): FrozenTimeline {
    const [tenures, held] = [this.#tenures.clone(), this.#held.clone()];
    return {
      sequence: this.#sequence,
      timeMs: this.#timeMs,
      tenures: { [Symbol.iterator]: () => tenures.values() },
      events: this.#events,
      held: { [Symbol.iterator]: () => held.values() },
      contenders: this.queues.freeze(),
    };
  }

  /** This and the next two take back what a snapshot holds. */
  resume(sequence: number, timeMs: number): void {
    this.#sequence = sequence;
    this.#timeMs = timeMs;
  }

  addTenure(tenure: Tenure): void {
    this.#tenures.set(tenure.sequence, tenure);
    if (isHeld(tenure)) {
      this.#held.set(tenure, tenure);
      this.#heldBytes += tenureBytes(tenure);
      return;
    }
    const dropped = this.#archive.add(tenure);
    if (dropped) this.#tenures.delete(dropped.sequence);
  }

  addEvent(event: Event): void {
    this.#events = withEvent(this.#events, event);
  }

  get #undatedRestore(): Event | undefined {
    const last = this.#events.at(-1);
    return last?.atMs === 0 && last.kind === "restore" ? last : undefined;
  }
}

import { present } from "../../base/assert.js";
import type { Session } from "../../protocol/generated/consul_pb.js";
import type { Text } from "../text.js";
import { Tree } from "./tree.js";

/** Of the deletions that are remembered. It decides what an entry does, so it must never change. */
export const TOMBSTONES_MAX_BYTES = 1024 * 1024;

export interface Pair {
  readonly key: Text;
  readonly value: Text;
  readonly flags: bigint;
  /** Who holds it, or "". */
  readonly session: string;
  readonly lockIndex: number;
  readonly createIndex: number;
  readonly modifyIndex: number;
}

/** See `Timer` in consul.proto. */
export interface Timer {
  readonly id: string;
  readonly durationMs: number;
  readonly startedAt: number;
  readonly remainingMs: number;
}

export function hasTtl({ member, lifetimeMs }: Session): boolean {
  return member === 0n && lifetimeMs > 0;
}

/** The id of the timer of a member's silence, to which feature level 1 ties a session with no TTL. */
export function silenceOf(member: bigint): string {
  return member.toString(16).padStart(16, "0");
}

export function isSilence(timer: string): boolean {
  return /^[\da-f]{16}$/.test(timer);
}

const ageOf = (index: number, key: Text): Text => index.toString(16).padStart(14, "0") + key;

/** The tables with no way to change them. */
export type TablesView = Pick<Tables, "ownedBy" | "clone"> & {
  readonly [Name in keyof Tables as Tables[Name] extends number | TreeView<unknown>
    ? Name
    : never]: Tables[Name] extends Tree<infer Value> ? TreeView<Value> : number;
};
type TreeView<Value> = Pick<Tree<Value>, "size" | "get" | "under"> & {
  bytesOf(key: Text, value: Value): number;
};

/** Consul's keys and sessions, and the indexes over them. It keeps those in step, and knows no rule. */
export class Tables {
  /** Rises with each entry that changes a key or a session. */
  index = 1;
  sessionsIndex = 1;
  /** Any key may have been deleted at this index, or before, and have no tombstone. */
  forgottenIndex = 0;
  /** Where the last restore began. A client that has seen only lower indexes may have seen what was lost. */
  restoredIndex = 0;

  pairs = new Tree<Pair>(({ value }) => value.length);
  /** The index at which each key was deleted. No key is both here and in `pairs`. */
  tombstones = new Tree<number>();
  sessions = new Tree<Session>(({ name, node, ttl, user }) => (name + node + ttl + user).length);
  timers = new Tree<Timer>();
  /** From a key to the ended session whose lock delay it is in. */
  delays = new Tree<string>();
  /** Under a timer's or session's id and a slash: the keys that it holds or delays, or a member's sessions. */
  byOwner = new Tree<Text>();
  /** Exactly the keys of `tombstones`, oldest first. */
  tombstonesByAge = new Tree<Text>();
  /** The sessions with no TTL, only to list them. Not among `trees`, whose sizes all releases must agree on. */
  untimed = new Tree<Session>();

  get trees(): readonly Pick<Tree<unknown>, "bytes" | "get" | "under" | "bytesOf">[] {
    return [
      this.pairs,
      this.tombstones,
      this.sessions,
      this.timers,
      this.delays,
      this.byOwner,
      this.tombstonesByAge,
    ];
  }

  get bytes(): number {
    return this.trees.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  ownedBy(id: string): Text[] {
    return this.byOwner.valuesUnder(`${id}/`);
  }

  setPair(pair: Pair): void {
    const { key, session } = pair;
    const holder = this.pairs.get(key)?.session;
    this.pairs.set(key, pair);
    if (holder === undefined) this.#dropTombstone(key);
    if (holder === session) return;
    if (holder) this.byOwner.delete(`${holder}/${key}`);
    if (session) this.byOwner.set(`${session}/${key}`, key);
  }

  deletePair({ key, session }: Pair, index: number): void {
    this.pairs.delete(key);
    if (session) this.byOwner.delete(`${session}/${key}`);
    this.addTombstone(key, index);
    while (this.tombstones.bytes > TOMBSTONES_MAX_BYTES) {
      const [[, oldest] = []] = this.tombstonesByAge.under();
      this.forgottenIndex = this.#dropTombstone(present(oldest, "every tombstone has an age"));
    }
  }

  addTombstone(key: Text, index: number): void {
    this.tombstones.set(key, index);
    this.tombstonesByAge.set(ageOf(index, key), key);
  }

  addSession(session: Session): void {
    this.sessions.set(session.id, session);
    if (!hasTtl(session)) this.untimed.set(session.id, session);
    if (session.member) this.byOwner.set(`${silenceOf(session.member)}/${session.id}`, session.id);
  }

  deleteSession({ id, member }: Session): void {
    this.sessions.delete(id);
    this.untimed.delete(id);
    if (member) this.byOwner.delete(`${silenceOf(member)}/${id}`);
  }

  addDelay(key: Text, session: string): void {
    this.delays.set(key, session);
    this.byOwner.set(`${session}/${key}`, key);
  }

  deleteDelay(key: Text, session: string): void {
    this.delays.delete(key);
    this.byOwner.delete(`${session}/${key}`);
  }

  /** Takes constant time. */
  clone(): Tables {
    return Object.assign(new Tables(), this, {
      pairs: this.pairs.clone(),
      tombstones: this.tombstones.clone(),
      sessions: this.sessions.clone(),
      timers: this.timers.clone(),
      delays: this.delays.clone(),
      byOwner: this.byOwner.clone(),
      tombstonesByAge: this.tombstonesByAge.clone(),
      untimed: this.untimed.clone(),
    });
  }

  /** Returns the index of the tombstone, or 0 if there was none. */
  #dropTombstone(key: Text): number {
    const index = this.tombstones.get(key);
    if (index === undefined) return 0;
    this.tombstones.delete(key);
    this.tombstonesByAge.delete(ageOf(index, key));
    return index;
  }
}

import { present, unreachable } from "../base/assert.js";
import type { JumpRevision } from "../protocol/generated/command_pb.js";
import type { Change } from "../protocol/generated/consul_pb.js";
import type { RangeRequest, RangeResponse } from "../protocol/generated/etcd_pb.js";
import { Numbering } from "../protocol/generated/snapshot_pb.js";
import { Auth } from "./auth/auth.js";
import { changed } from "./auth/change.js";
import { authorize, mayRenew, RENEWAL_DENIED } from "./auth/needs.js";
import { leasesNamedBy } from "./classify.js";
import { Consul } from "./consul/consul.js";
import type { Outcome } from "./consul/outcome.js";
import { Digest } from "./digest.js";
import type { Entry } from "./entry.js";
import type { History } from "./history.js";
import { JUMP_MAX, Jumps } from "./jumps.js";
import type { KeyRange } from "./key-range.js";
import { type FrozenKeys, Keyspace, type KeyView } from "./keyspace.js";
import { feedLease, type Lease, Leases } from "./leases.js";
import type { Operation, Result } from "./operation.js";
import { readRange } from "./range.js";
import { encodeSnapshot, type FrozenState } from "./snapshot.js";
import { type Text, toBytes } from "./text.js";
import { followKeys, followPairs } from "./timeline/follow.js";
import { Timeline } from "./timeline/timeline.js";
import { runTxn } from "./txn.js";
import { deleteRange, put } from "./write.js";

export type { Lease };

/** The replicated state machine. What it shows depends on nothing but the entries applied to it. */
export class State {
  readonly #digest: Digest;
  readonly #keys: Keyspace;
  /** Has every lease that a key names: a lease and its keys go in one entry. */
  readonly #leases: Leases;
  readonly #clientUrls: Map<bigint, readonly string[]>;
  #auth: Auth;

  /** Empty, at revision 1. Only the loader passes arguments. */
  constructor(
    digest = 0n,
    keys = new Keyspace(),
    leases = new Leases(),
    clientUrls = new Map<bigint, readonly string[]>(),
    auth = new Auth(),
    readonly consul = new Consul(),
    readonly timeline = new Timeline(),
  ) {
    this.#digest = new Digest(digest);
    this.#keys = keys;
    this.#leases = leases;
    this.#clientUrls = clientUrls;
    this.#auth = auth;
  }

  /** Each change replaces it. */
  get auth(): Auth {
    return this.#auth;
  }

  get revision(): bigint {
    return BigInt(this.#keys.revision);
  }

  /** 0 until the first compaction. */
  get compactRevision(): bigint {
    return BigInt(Math.max(0, this.history.compactRevision));
  }

  /** Covers the effects of every entry so far, so two members that applied one differently never agree again. */
  get digest(): number {
    return this.#digest.value;
  }

  /** For watches to read. */
  get history(): History {
    return this.#keys.history;
  }

  /** An estimate of the memory that the present keys and leases take. */
  get liveBytes(): number {
    return this.#keys.liveBytes + this.#leases.bytes + this.consul.tables.bytes + this.timeline.bytes;
  }

  /** An estimate of the memory that compacting to the present revision would free. */
  get historyBytes(): number {
    return this.history.bytes;
  }

  /**
   * Applies the log entry at `index`, or throws a Refusal having changed nothing but the time. Unless it is
   * `answered` here, the result leaves out the keys that it read or deleted, which may be all of them.
   */
  apply(index: number, operation: Operation, answered = true): Result {
    if (operation.timeMs) this.timeline.setTime(Number(operation.timeMs), this.#digest);
    authorize(this, operation);
    const position = this.history.log.end;
    const result = this.#carryOut(index, operation, answered);
    followKeys(this.timeline, this.history.log, position, operation.case, this.#digest);
    this.#chain(index, operation, position);
    return result;
  }

  /** Feeds the digest what an operation has left in the state. Its changes to keys begin at `position`. */
  #chain(index: number, operation: Operation, position: number): void {
    const { log, revision, compactRevision } = this.history;
    const digest = this.#digest.number(index).number(revision).number(compactRevision);
    for (let at = position; at < log.end; at++) digest.entry(log.at(at));
    for (const id of leasesNamedBy(operation)) {
      const lease = this.#leases.get(id);
      if (lease) feedLease(digest, lease);
    }
    if (operation.case === "advertise") digest.text(this.clientUrls(operation.value.member).join());
    if (operation.case === "auth") this.#auth.feed(digest);
  }

  #carryOut(index: number, { case: kind, value, actor }: Operation, answered: boolean): Result {
    const [keys, leases] = [this.#keys, this.#leases];
    switch (kind) {
      case "put":
        return put(keys, leases, value, keys.revision + 1);
      case "deleteRange":
        return deleteRange(keys, value, keys.revision + 1, answered);
      case "txn":
        return runTxn(keys, leases, value, answered);
      case "compact":
        keys.compact(Number(value.revision));
        break;
      case "grantLease":
        leases.grant(value, index, actor);
        break;
      case "revokeLease":
        this.#endLease(leases.require(value.id));
        break;
      case "renewLeases":
        return {
          ttlSeconds: value.ids.map((id, at) =>
            mayRenew(this, value.actors[at], id) ? leases.renew(id, index, value.actors[at]) : RENEWAL_DENIED,
          ),
          revision: this.revision,
        };
      case "auth":
        this.#auth = changed(this.#auth, value);
        break;
      case "expireLeases":
        return {
          ids: leases.uphold(value.leases, (lease) => this.#endLease(lease)),
          revision: this.revision,
        };
      case "noteRemaining":
        return { ids: leases.noteRemaining(value.leases), revision: this.revision };
      case "advertise":
        this.#clientUrls.set(value.member, [...value.clientUrls]);
        break;
      case "consul":
        return this.#changeConsul(index, value);
      case "event":
        this.timeline.recordEvent(value, this.#digest);
        break;
      case "jumpRevision":
        this.#jump(value);
        break;
      case "scrub":
        break;
      default:
        unreachable(kind);
    }
    return { revision: this.revision };
  }

  #jump({ revision: byClock, initialRevision }: JumpRevision): void {
    const { history, consul } = this;
    const { numbering, list } = history.jumps;
    if (numbering === Numbering.CONSECUTIVE) return;
    const consecutive = numbering === Numbering.UNDECIDED && initialRevision > 0n;
    const jumps = new Jumps(consecutive ? Numbering.CONSECUTIVE : Numbering.BY_CLOCK, list);
    const wanted = consecutive ? initialRevision : byClock;
    const to = wanted <= JUMP_MAX ? Number(wanted) : 0;
    const jump = { revision: history.revision, consulIndex: consul.tables.index, to };
    history.jump(to, to > jump.revision ? jumps.with(jump) : jumps);
    consul.jump(to);
    this.#digest.number(jumps.numbering).number(consul.tables.index);
  }

  #changeConsul(index: number, change: Change): Outcome {
    const outcome = this.consul.apply(index, change, this.#digest);
    followPairs(this.timeline, this.consul.tables, outcome.keys, change.change.case, this.#digest);
    return outcome;
  }

  /** The keys and their history as they are now. Entries may be applied while the caller reads them. */
  freezeKeys(): FrozenKeys {
    return this.#keys.freeze();
  }

  /**
   * Turns a backup's state into a new cluster's first: no history, no members, and every lease with its whole
   * TTL, as it may have been renewed since. Only the highest revision given counts, however many came before.
   */
  beginAt(revision: bigint): void {
    if (revision <= this.revision) return;
    this.#keys.beginAt(Number(revision));
    this.consul.beginAt(Number(revision));
    this.timeline.beginAt(revision);
    this.#clientUrls.clear();
    for (const lease of this.leases()) this.#leases.set({ ...lease, remainingMs: 0 });
  }

  /** May throw a Refusal. */
  range(request: RangeRequest): RangeResponse {
    return readRange(this.#keys, request);
  }

  /** For reading. It follows what is applied, and a clone of it does not. */
  get keys(): KeyView {
    return this.#keys;
  }

  /** In key order. Nothing may be applied meanwhile. A revision that cannot be read counts as the present. */
  *scan(range: KeyRange, revision = 0n): Iterable<Entry> {
    const past = revision > 0n && revision >= this.compactRevision;
    for (const entry of this.#keys.visit(range, past ? Number(revision) : this.#keys.revision))
      if (entry) yield entry;
  }

  count(range: KeyRange): number {
    return this.#keys.count(range);
  }

  lease(id: bigint): Lease | undefined {
    return this.#leases.get(id);
  }

  /** In order of id, as they are now. Entries may be applied while the caller iterates. */
  leases(): Iterable<Lease> {
    return this.#leases.freeze().leases;
  }

  /** In key order. */
  keysOf(lease: bigint): Text[] {
    return this.#keys.keysOf(lease);
  }

  leaseKeys(id: bigint): Uint8Array[] {
    return this.#keys.keysOf(id).map(toBytes);
  }

  clientUrls(member: bigint): readonly string[] {
    return this.#clientUrls.get(member) ?? [];
  }

  /** The lowest revision to compact to that leaves at most so much history; `compactRevision` if that does. */
  revisionKeeping(historyBytes: number): bigint {
    return BigInt(Math.max(0, this.history.revisionKeeping(historyBytes)));
  }

  /** Frees one bounded slice of compacted history, and says whether more is left. */
  sweep(): boolean {
    return this.history.sweep();
  }

  /** Freezes the state now, and encodes each chunk when it is asked for. Dropping the iterator frees it. */
  snapshot(): IterableIterator<Uint8Array> {
    return encodeSnapshot(this.freeze());
  }

  /** The whole state as it is now, to be read any number of times while later entries are applied. */
  freeze(): FrozenState {
    return {
      ...this.#keys.freeze(),
      ...this.#leases.freeze(),
      digest: this.#digest.bits,
      clientUrls: new Map(this.#clientUrls),
      auth: this.#auth,
      consul: this.consul.tables.clone(),
      timeline: this.timeline.freeze(),
    };
  }

  #endLease({ id }: Lease): void {
    const revision = this.#keys.revision + 1;
    for (const key of this.#keys.keysOf(id)) {
      this.#keys.remove(present(this.#keys.get(key), "a lease's key exists"), revision);
    }
    this.#leases.delete(id);
  }
}

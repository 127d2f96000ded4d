import { messageOf } from "../base/errors.js";
import type { KeyValue } from "../protocol/generated/mvcc_pb.js";
import { StateChunkCodec } from "../protocol/generated/snapshot_codec.js";
import {
  Numbering,
  type StateChunk,
  type StateLease,
  type StateRevisions,
} from "../protocol/generated/snapshot_pb.js";
import { Auth } from "./auth/auth.js";
import { Consul } from "./consul/consul.js";
import { restoreRecord } from "./consul/stored.js";
import type { Entry } from "./entry.js";
import { History, NEVER_COMPACTED } from "./history.js";
import { Jumps } from "./jumps.js";
import { Keyspace } from "./keyspace.js";
import { Leases } from "./leases.js";
import { State } from "./state.js";
import { toText } from "./text.js";
import { adoptHolders } from "./timeline/follow.js";
import { TimelineLoader } from "./timeline/stored.js";
import { Timeline } from "./timeline/timeline.js";

/** The chunks are not a state that this version can load. */
export class MalformedSnapshotError extends Error {
  override readonly name = "MalformedSnapshotError";

  constructor(sequence: number, fault: string) {
    super(
      `chunk ${sequence} of the snapshot ${fault}; it is damaged or from a newer Tenure, so use another copy or upgrade`,
    );
  }
}

/** Rebuilds a State from the chunks of `State.snapshot`, in order. After an error it is of no further use. */
export class StateLoader {
  #keys = new Keyspace();
  readonly #leases = new Leases();
  readonly #clientUrls = new Map<bigint, readonly string[]>();
  readonly #consul = new Consul();
  readonly #timeline = new Timeline();
  readonly #timelineLoader = new TimelineLoader(this.#timeline);
  #auth = new Auth();
  #digest = 0n;
  #sequence = 0;
  #ended = false;
  /** No later change may have a lower revision. */
  #changeRevision = 1;

  add(bytes: Uint8Array): void {
    const chunk = this.#decode(bytes);
    this.#check(!this.#ended, "follows the last one");
    this.#check(chunk.sequence === this.#sequence, `is numbered ${chunk.sequence}`);
    this.#check(!chunk.$unknown?.length, "has unknown fields");
    this.#check((chunk.revisions !== undefined) === (this.#sequence === 0), "misplaces the revisions");
    if (chunk.revisions) this.#begin(chunk.revisions);
    for (const { member, clientUrls } of chunk.members) this.#clientUrls.set(member, clientUrls);
    for (const lease of chunk.leases) this.#addLease(lease);
    for (const key of chunk.keys) this.#addKey(key);
    for (const change of chunk.changes) this.#addChange(change);
    const auth = this.#auth.restoring(chunk.auth);
    this.#check(auth !== undefined, "has an unknown record among its users and roles");
    this.#auth = auth ?? this.#auth;
    for (const record of chunk.consul)
      this.#check(
        restoreRecord(this.#consul.tables, record),
        "has an unknown or impossible record of Consul's API",
      );
    for (const record of chunk.timeline)
      this.#check(this.#timelineLoader.add(record), "has an unknown or impossible record in its timeline");
    this.#ended = chunk.last;
    this.#sequence++;
  }

  /** With no chunks, the state is empty. */
  finish(): State {
    this.#check(this.#ended || this.#sequence === 0, "is missing");
    adoptHolders(this.#timeline);
    return new State(
      this.#digest,
      this.#keys,
      this.#leases,
      this.#clientUrls,
      this.#auth,
      this.#consul,
      this.#timeline,
    );
  }

  #decode(bytes: Uint8Array): StateChunk {
    try {
      return StateChunkCodec.decode(bytes);
    } catch (error) {
      throw new MalformedSnapshotError(this.#sequence, `cannot be decoded (${messageOf(error)})`);
    }
  }

  #begin(revisions: StateRevisions): void {
    const revision = this.#number(revisions.revision, 1);
    const compactRevision = this.#number(revisions.compactRevision, NEVER_COMPACTED, revision);
    this.#check(revisions.numbering in Numbering, "numbers its revisions in an unknown way");
    const jumps = revisions.jumps.map((jump) => ({
      revision: this.#number(jump.revision, 1, revision),
      consulIndex: this.#number(jump.consulIndex, 1),
      to: this.#number(jump.to, 1, revision),
    }));
    this.#keys = new Keyspace(new History(revision, compactRevision, new Jumps(revisions.numbering, jumps)));
    this.#changeRevision = Math.max(1, compactRevision);
    this.#digest = revisions.digest;
  }

  #addLease(lease: StateLease): void {
    this.#check(lease.id !== 0n && !this.#leases.get(lease.id), "has a lease whose id is 0 or repeated");
    this.#leases.set({
      id: lease.id,
      ttlSeconds: this.#number(lease.ttlSeconds, -Infinity),
      renewedIndex: this.#number(lease.renewedIndex, 0),
      remainingMs: this.#number(lease.remainingMs, 0),
      grantedBy: this.#number(lease.grantedBy, 0),
      renewedBy: this.#number(lease.renewedBy, 0),
    });
  }

  #addKey(record: KeyValue): void {
    const key = toText(record.key);
    this.#check(record.version > 0n && !this.#keys.get(key), "has a key that is deleted or repeated");
    const entry = this.#entryOf(key, record, 1, this.#keys.history.compactRevision - 1);
    this.#keys.insert(entry);
    this.#timeline.queues.update(entry);
  }

  /** Replaying a change rebuilds the same history, and the same byte counts, as making it did. */
  #addChange(record: KeyValue): void {
    const key = toText(record.key);
    const before = this.#keys.get(key);
    const change = this.#entryOf(before?.key ?? key, record, this.#changeRevision, this.#keys.revision);
    this.#changeRevision = change.modRevision;
    this.#keys.write(change, before);
    this.#timeline.queues.update(change);
  }

  #entryOf(key: string, record: KeyValue, minRevision: number, maxRevision: number): Entry {
    return {
      key,
      value: toText(record.value),
      createRevision: this.#number(record.createRevision, 0, maxRevision),
      modRevision: this.#number(record.modRevision, minRevision, maxRevision),
      version: this.#number(record.version, 0),
      lease: record.lease === 0n ? 0n : (this.#leases.get(record.lease)?.id ?? record.lease),
    };
  }

  #number(value: bigint, min: number, max = Number.MAX_SAFE_INTEGER): number {
    if (min <= value && value <= max) return Number(value);
    throw new MalformedSnapshotError(this.#sequence, `has ${value} where ${min} to ${max} is possible`);
  }

  #check(condition: boolean, fault: string): void {
    if (!condition) throw new MalformedSnapshotError(this.#sequence, fault);
  }
}

import { BTree } from "../base/btree.js";
import { mark } from "../base/coverage.js";
import type { GrantLease, LeaseVerdict } from "../protocol/generated/command_pb.js";
import type { Actor } from "../protocol/generated/users_pb.js";
import type { Digest } from "./digest.js";
import { Refusal } from "./refusal.js";
import { ascending } from "./text.js";

/** Never changed: a renewal or a note makes a new one. */
export interface Lease {
  readonly id: bigint;
  readonly ttlSeconds: number;
  /** The log index of its grant or last renewal. */
  readonly renewedIndex: number;
  /** What the last NoteRemaining since that renewal said, or 0. */
  readonly remainingMs: number;
  /** The login that granted it, and the last one to renew it before expiring. Each is 0 if there was none. */
  readonly grantedBy: number;
  readonly renewedBy: number;
}

/** The object, its id and its place in the tree. */
const LEASE_BYTES = 128;

/** Rounding a huge value up would take it out of 64 bits, and then no snapshot could be encoded. */
function toSafeNumber(value: bigint): number {
  return Math.min(Number(value), Number.MAX_SAFE_INTEGER);
}

function validLoginOf(actor: Actor | undefined): number {
  return actor === undefined || actor.expired ? 0 : toSafeNumber(actor.login);
}

export function feedLease(digest: Digest, lease: Lease): Digest {
  digest.bigint(lease.id).number(lease.ttlSeconds).number(lease.renewedIndex).number(lease.remainingMs);
  // At feature level 1 no lease has logins, and its digest must stay what it was.
  return lease.grantedBy || lease.renewedBy ? digest.number(lease.grantedBy).number(lease.renewedBy) : digest;
}

export interface FrozenLeases {
  /** In order of id, as often as it is asked. */
  readonly leases: Iterable<Lease>;
  scrubLeases(digest: Digest): Iterable<number>;
}

/** The leases that exist. Which keys they hold is known to the keyspace, and what time it is to the member. */
export class Leases {
  readonly #byId = new BTree<bigint, Lease>(undefined, ascending);

  get bytes(): number {
    return this.#byId.size * LEASE_BYTES;
  }

  get(id: bigint): Lease | undefined {
    return this.#byId.get(id);
  }

  require(id: bigint): Lease {
    const lease = this.get(id);
    if (lease === undefined) throw new Refusal("lease-not-found");
    return lease;
  }

  /** Safe from later changes. */
  freeze(): FrozenLeases {
    const frozen = this.#byId.clone();
    return {
      leases: { [Symbol.iterator]: () => frozen.values() },
      *scrubLeases(digest) {
        for (const [id, lease] of frozen.entries()) {
          feedLease(digest, lease).number(Number(id === lease.id && frozen.get(id) === lease));
          yield LEASE_BYTES;
        }
      },
    };
  }

  set(lease: Lease): void {
    this.#byId.set(lease.id, lease);
  }

  delete(id: bigint): void {
    this.#byId.delete(id);
  }

  grant({ id, ttlSeconds }: GrantLease, index: number, actor?: Actor): void {
    // On a key, 0 means no lease.
    if (id === 0n) throw new Refusal("lease-not-found");
    if (this.#byId.has(id)) throw new Refusal("lease-exists");
    this.set({
      id,
      ttlSeconds: toSafeNumber(ttlSeconds),
      renewedIndex: index,
      remainingMs: 0,
      grantedBy: validLoginOf(actor),
      renewedBy: 0,
    });
  }

  /** Returns the TTL, or 0 if the lease is gone. */
  renew(id: bigint, index: number, actor?: Actor): number {
    const lease = this.get(id);
    if (lease === undefined) return 0;
    const { ttlSeconds, grantedBy } = lease;
    const renewedBy = validLoginOf(actor) || lease.renewedBy;
    this.set({ id: lease.id, ttlSeconds, renewedIndex: index, remainingMs: 0, grantedBy, renewedBy });
    return ttlSeconds;
  }

  /** Acts on each verdict that is not void, and returns the ids of those. */
  uphold(verdicts: readonly LeaseVerdict[], act: (lease: Lease, verdict: LeaseVerdict) => void): bigint[] {
    const ids: bigint[] = [];
    for (const verdict of verdicts) {
      const lease = this.get(verdict.id);
      if (lease && BigInt(lease.renewedIndex) === verdict.renewedIndex) {
        act(lease, verdict);
        ids.push(lease.id);
      } else mark("state: a lease verdict was void");
    }
    return ids;
  }

  noteRemaining(verdicts: readonly LeaseVerdict[]): bigint[] {
    return this.uphold(verdicts, (lease, verdict) => {
      this.set({ ...lease, remainingMs: toSafeNumber(verdict.remainingMs) });
    });
  }
}

import { create } from "@bufbuild/protobuf";
import { etcdError } from "../../protocol/etcd-errors.js";
import { GrantLeaseSchema, RevokeLeaseSchema } from "../../protocol/generated/command_pb.js";
import { LeaseLeasesResponseCodec } from "../../protocol/generated/etcd_codec.js";
import {
  Lease,
  LeaseGrantResponseSchema,
  LeaseLeasesResponseSchema,
  LeaseRevokeResponseSchema,
  type LeaseTimeToLiveRequest,
  type LeaseTimeToLiveResponse,
  LeaseTimeToLiveResponseSchema,
} from "../../protocol/generated/etcd_pb.js";
import { requireLease } from "../../state/auth/needs.js";
import type { Steps } from "../../state/steps.js";
import type { Authenticator } from "../auth/authenticator.js";
import { ANY_USER } from "../auth/authorized-call.js";
import { authenticate, credentialsIn } from "../auth/credentials.js";
import { KeepAlive } from "./keep-alive.js";
import type { EtcdMember } from "./member.js";
import { encode, type Route, stream, unary } from "./method.js";
import type { SlicedReads } from "./sliced-reads.js";

/** A shorter TTL is raised to this, as etcd does with its default timing. */
export const TTL_MIN_SECONDS = 2n;
export const TTL_MAX_SECONDS = 9_000_000_000n;
const PIECE_LEASES = 256;

export function leaseRoutes(member: EtcdMember, authenticator: Authenticator, reads: SlicedReads): Route[] {
  return [
    unary(member, Lease.method.leaseGrant, async ({ ID, TTL }, _, metadata) => {
      if (TTL > TTL_MAX_SECONDS) throw etcdError("leaseTtlTooLarge");
      const id = ID === 0n ? member.drawId() : ID;
      const ttlSeconds = TTL < TTL_MIN_SECONDS ? TTL_MIN_SECONDS : TTL;
      const value = create(GrantLeaseSchema, { id, ttlSeconds });
      const { revision } = await authenticate(authenticator, metadata).write({ case: "grantLease", value });
      return () => create(LeaseGrantResponseSchema, { header: { revision }, ID: id, TTL: ttlSeconds });
    }),

    unary(member, Lease.method.leaseRevoke, async ({ ID }, _, metadata) => {
      const value = create(RevokeLeaseSchema, { id: ID });
      const { revision } = await authenticate(authenticator, metadata).write({ case: "revokeLease", value });
      return () => create(LeaseRevokeResponseSchema, { header: { revision } });
    }),

    stream(
      member,
      Lease.method.leaseKeepAlive,
      (caller, metadata) =>
        new KeepAlive(member, authenticator.authenticateRenewals(credentialsIn(metadata)), caller),
    ),

    unary(member, Lease.method.leaseTimeToLive, async (request, _, metadata) => {
      const authorized = authenticate(authenticator, metadata);
      await member.confirmRead();
      return () => {
        authorized.check((access, state) => request.keys && requireLease(state, access, "read", request.ID));
        return timeToLive(member, request);
      };
    }),

    unary(member, Lease.method.leaseLeases, async (_request, _bytes, metadata) => {
      const authorized = authenticate(authenticator, metadata);
      await member.confirmRead();
      return () =>
        reads.answer((keys) => {
          const { state } = member;
          const access = state.auth.accessOf(authorized.check(ANY_USER));
          const check = (id: bigint): void => access && requireLease(keys, access, "read", id);
          return listLeases(
            encode(member, LeaseLeasesResponseSchema, create(LeaseLeasesResponseSchema)),
            state.leases(),
            check,
          );
        });
    }),
  ];
}

function* listLeases(
  header: Uint8Array,
  all: Iterable<{ id: bigint }>,
  check: (id: bigint) => void,
): Steps<Uint8Array[]> {
  const pieces = [header];
  const leases: { ID: bigint }[] = [];
  for (const { id } of all) {
    check(id);
    if (leases.push({ ID: id }) === PIECE_LEASES)
      pieces.push(LeaseLeasesResponseCodec.encode({ leases: leases.splice(0) }));
    yield 2;
  }
  return [...pieces, LeaseLeasesResponseCodec.encode({ leases })];
}

function timeToLive(member: EtcdMember, { ID, keys }: LeaseTimeToLiveRequest): LeaseTimeToLiveResponse {
  const lease = member.state.lease(ID);
  const remainingMs = member.leaseRemainingMs(ID);
  if (!lease || remainingMs === undefined) return create(LeaseTimeToLiveResponseSchema, { ID, TTL: -1n });
  return create(LeaseTimeToLiveResponseSchema, {
    ID,
    TTL: BigInt(Math.max(0, Math.floor(remainingMs / 1000))),
    grantedTTL: BigInt(lease.ttlSeconds),
    keys: keys ? member.state.leaseKeys(ID) : [],
  });
}

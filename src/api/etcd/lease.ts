import { create } from "@bufbuild/protobuf";
import type { Member } from "../../member/member.js";
import { etcdError } from "../../wire/etcd-errors.js";
import { GrantLeaseSchema, RevokeLeaseSchema } from "../../wire/generated/command_pb.js";
import {
  Lease,
  LeaseGrantResponseSchema,
  LeaseLeasesResponseSchema,
  LeaseRevokeResponseSchema,
  type LeaseTimeToLiveRequest,
  type LeaseTimeToLiveResponse,
  LeaseTimeToLiveResponseSchema,
} from "../../wire/generated/etcd_pb.js";
import { KeepAlive } from "./keep-alive.js";
import { type Route, stream, unary } from "./method.js";

/** A shorter TTL is raised to this, as etcd does with its default timing. */
const TTL_MIN_SECONDS = 2n;
const TTL_MAX_SECONDS = 9_000_000_000n;

export function leaseRoutes(member: Member): Route[] {
  return [
    unary(member, Lease.method.leaseGrant, async ({ ID, TTL }) => {
      if (TTL > TTL_MAX_SECONDS) throw etcdError("leaseTtlTooLarge");
      const id = ID === 0n ? member.drawId() : ID;
      const ttlSeconds = TTL < TTL_MIN_SECONDS ? TTL_MIN_SECONDS : TTL;
      const value = create(GrantLeaseSchema, { id, ttlSeconds });
      const { revision } = await member.write({ case: "grantLease", value });
      return () => create(LeaseGrantResponseSchema, { header: { revision }, ID: id, TTL: ttlSeconds });
    }),

    unary(member, Lease.method.leaseRevoke, async ({ ID }) => {
      const value = create(RevokeLeaseSchema, { id: ID });
      const { revision } = await member.write({ case: "revokeLease", value });
      return () => create(LeaseRevokeResponseSchema, { header: { revision } });
    }),

    stream(member, Lease.method.leaseKeepAlive, (caller) => new KeepAlive(member, caller)),

    unary(member, Lease.method.leaseTimeToLive, async (request) => {
      await member.confirmRead();
      return () => timeToLive(member, request);
    }),

    unary(member, Lease.method.leaseLeases, async () => {
      await member.confirmRead();
      return () =>
        create(LeaseLeasesResponseSchema, {
          leases: Array.from(member.state.leases(), ({ id }) => ({ ID: id })),
        });
    }),
  ];
}

function timeToLive(member: Member, { ID, keys }: LeaseTimeToLiveRequest): LeaseTimeToLiveResponse {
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

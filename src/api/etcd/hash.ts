import { create } from "@bufbuild/protobuf";
import { SerialQueue } from "../../base/serial-queue.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import { type HashKVResponse, Maintenance } from "../../protocol/generated/etcd_pb.js";
import { headerAt } from "../../state/header.js";
import { hashKeys } from "../../state/key-hash.js";
import type { EtcdMember } from "./member.js";
import { type Route, unary } from "./method.js";

/** One runs at a time, so at most one frozen view is held, and the rest of these wait. */
export const HASHES_MAX = 16;

/** Like etcd's, these speak of this member alone and need no quorum. */
export function hashRoutes(member: EtcdMember): Route[] {
  const { hash, hashKV, defragment } = Maintenance.method;
  const queue = new SerialQueue();
  const inTurn = (revision: bigint): Promise<HashKVResponse> => {
    if (queue.size === HASHES_MAX) throw etcdError("tooManyRequests");
    return queue.run(() => hashAt(member, revision));
  };

  return [
    unary(member, hashKV, async ({ revision }) => {
      const response = await inTurn(revision);
      return () => response;
    }),

    // etcd hashes its database file here. Tenure has none, so this is the hash of the present keys.
    unary(member, hash, async () => {
      const response = await inTurn(0n);
      return () => create(hash.output, { header: response.header, hash: response.hash });
    }),

    // There is never free space to win back. It succeeds, so that scripts written for etcd go on working.
    unary(member, defragment, async () => () => create(defragment.output)),
  ];
}

async function hashAt(member: EtcdMember, wanted: bigint): Promise<HashKVResponse> {
  const keys = member.state.freezeKeys();
  const { revision: present, compactRevision } = keys.history;
  if (wanted > present) throw etcdError("futureRevision");
  // Unlike Range, etcd's HashKV refuses the compact revision itself.
  if (wanted > 0n && wanted <= compactRevision) throw etcdError("compacted");
  const revision = wanted > 0n ? Number(wanted) : present;

  const slices = hashKeys(keys, revision);
  let slice = slices.next();
  for (; !slice.done; slice = slices.next()) await new Promise<void>((resolve) => member.clock.soon(resolve));
  return create(Maintenance.method.hashKV.output, {
    header: headerAt(present),
    hash: slice.value,
    compactRevision: BigInt(compactRevision),
    hashRevision: BigInt(revision),
  });
}

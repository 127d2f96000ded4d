import type { ResponseHeader } from "../protocol/generated/etcd_pb.js";

/** A header with the revision alone. Each response gets its own, for the API to fill in. */
export function headerAt(revision: number): ResponseHeader {
  return {
    $typeName: "etcdserverpb.ResponseHeader",
    clusterId: 0n,
    memberId: 0n,
    revision: BigInt(revision),
    raftTerm: 0n,
  };
}

import type {
  DeleteRangeRequest,
  DeleteRangeResponse,
  PutRequest,
  PutResponse,
} from "../protocol/generated/etcd_pb.js";
import { type Entry, toKeyValue } from "./entry.js";
import { headerAt } from "./header.js";
import { rangeOf } from "./key-range.js";
import type { Keyspace } from "./keyspace.js";
import type { Leases } from "./leases.js";
import { Refusal } from "./refusal.js";
import { toText } from "./text.js";

/** Whether the put keeps part of what is there, and so needs the key to exist. */
export function needsKey(request: PutRequest): boolean {
  return request.ignoreValue || request.ignoreLease;
}

export function put(keys: Keyspace, leases: Leases, request: PutRequest, revision: number): PutResponse {
  // The lease's own id and the key's own text are reused, so that memory holds each once.
  const lease = request.lease === 0n ? 0n : leases.require(request.lease).id;
  const key = toText(request.key);
  const before = keys.get(key);
  if (before === undefined && needsKey(request)) throw new Refusal("key-not-found");
  const entry: Entry = {
    key: before?.key ?? key,
    value: before && request.ignoreValue ? before.value : toText(request.value),
    createRevision: before?.createRevision ?? revision,
    modRevision: revision,
    version: (before?.version ?? 0) + 1,
    lease: before && request.ignoreLease ? before.lease : lease,
  };
  keys.write(entry, before);
  const response: PutResponse = { $typeName: "etcdserverpb.PutResponse", header: headerAt(revision) };
  if (before && request.prevKv) response.prevKv = toKeyValue(before);
  return response;
}

export function deleteRange(
  keys: Keyspace,
  request: DeleteRangeRequest,
  revision: number,
  answered = true,
): DeleteRangeResponse {
  const entries = [...keys.scan(rangeOf(request))];
  for (const entry of entries) keys.remove(entry, revision);
  return {
    $typeName: "etcdserverpb.DeleteRangeResponse",
    header: headerAt(keys.revision),
    deleted: BigInt(entries.length),
    prevKvs: request.prevKv && answered ? entries.map((entry) => toKeyValue(entry)) : [],
  };
}

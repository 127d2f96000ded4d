import { etcdError } from "../../protocol/etcd-errors.js";
import type { RequestOp } from "../../protocol/generated/etcd_pb.js";
import { type Text, toText } from "../../state/text.js";

/** The keys that a branch may put and the ranges that it may delete. */
interface Writes {
  readonly puts: Set<Text>;
  readonly deletes: (readonly [start: Text, end: Text])[];
}

/**
 * Refuses a branch of a Txn that puts a key twice, or puts a key and deletes it. This is etcd's rule with
 * its two gaps, since programs may rely on them: a delete with the open end "\0" overlaps nothing, and a
 * nested put is not checked against the deletes of later nested Txns.
 */
export function checkOverlaps(operations: readonly RequestOp[]): Writes {
  const writes: Writes = { puts: new Set(), deletes: [] };
  for (const { request } of operations) {
    if (request.case !== "requestDeleteRange") continue;
    const start = toText(request.value.key);
    writes.deletes.push([start, toText(request.value.rangeEnd) || `${start}\0`]);
  }
  for (const { request } of operations) {
    if (request.case !== "requestTxn") continue;
    const success = checkOverlaps(request.value.success);
    const failure = checkOverlaps(request.value.failure);
    // Only one of the two runs, so they may share keys.
    for (const key of new Set([...success.puts, ...failure.puts])) addPut(writes, key);
    writes.deletes.push(...success.deletes, ...failure.deletes);
  }
  for (const { request } of operations) {
    if (request.case === "requestPut") addPut(writes, toText(request.value.key));
  }
  return writes;
}

function addPut({ puts, deletes }: Writes, key: Text): void {
  if (puts.has(key) || deletes.some(([start, end]) => start <= key && key < end)) {
    throw etcdError("duplicateKey");
  }
  puts.add(key);
}

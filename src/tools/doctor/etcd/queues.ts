import { messageOf } from "../../../base/errors.js";
import { holderOf } from "../../../client/engines/etcd/queue.js";
import { textOf } from "../../../client/kv.js";
import { KV, Lease } from "../../../protocol/generated/etcd_pb.js";
import type { Queue, QueueKey, Queues } from "../facts.js";
import type { MemberClient, Session } from "./member-client.js";
import { bytesOf, FIRST_KEY, keyOf, Pager } from "./pages.js";
import { QueueFinder } from "./queue-finder.js";

/** An etcd leader may answer for a lease before it has applied the grant. */
const RECHECK_AFTER_MS = 1000;

/** Finds the elections and locks on one member. Leases can be asked about only if it `serves`. */
export async function readQueues(session: Session, client: MemberClient, serves: boolean): Promise<Queues> {
  const finder = new QueueFinder();
  const pager = new Pager(client, true);
  const list: Queue[] = [];
  try {
    for (let from: string | undefined = FIRST_KEY; from !== undefined; ) {
      const { kvs, last } = await pager.read(from, 0n);
      for (const { key, createRevision, lease } of kvs)
        finder.add({ key: keyOf(key), createRevision, lease });
      from = last && `${last}\0`;
    }
    const { list: found, omitted } = finder.finish();
    for (const queue of found) {
      const candidates = await Promise.all(queue.candidates.map((key) => identify(client, key)));
      const leaseless = await Promise.all(queue.leaseless.map((key) => identify(client, key)));
      const [holder] = candidates;
      if (serves && holder && (await isOrphan(client, holder))) {
        await session.pause(RECHECK_AFTER_MS);
        candidates[0] = { ...holder, orphaned: await isOrphan(client, holder) };
      }
      list.push({ ...queue, candidates, leaseless });
    }
    return { list, omitted };
  } catch (error) {
    return { list, omitted: 0, failure: `${client.endpoint}: ${messageOf(error)}` };
  }
}

async function identify(client: MemberClient, entry: QueueKey): Promise<QueueKey> {
  const [kv] = (await client.call(KV.method.range, { key: bytesOf(entry.key), serializable: true })).kvs;
  if (!kv) return entry;
  const { id } = holderOf(kv);
  return { ...entry, id: id === textOf(kv.key) ? undefined : id, empty: kv.value.length === 0 };
}

/** A lease's keys end with it, so one that a later linearizable read still finds has been left behind. */
async function isOrphan(client: MemberClient, { key, lease, createRevision }: QueueKey): Promise<boolean> {
  const { grantedTTL } = await client.call(Lease.method.leaseTimeToLive, { ID: lease });
  if (grantedTTL > 0n) return false;
  const [kv] = (await client.call(KV.method.range, { key: bytesOf(key), keysOnly: true })).kvs;
  return kv?.createRevision === createRevision && kv.lease === lease;
}

import { GrpcError, Status } from "../../net/grpc.js";
import { Election, type LeaderKey, type LeaderResponseSchema } from "../../protocol/generated/election_pb.js";
import {
  KV,
  type RangeResponse,
  type ResponseHeader,
  RangeRequest_SortOrder as SortOrder,
  RangeRequest_SortTarget as SortTarget,
} from "../../protocol/generated/etcd_pb.js";
import { Event_EventType as EventType } from "../../protocol/generated/mvcc_pb.js";
import type { Service } from "../service.js";
import { compositeRoute, type LocalClient } from "./local-client.js";
import { awaitTurn, type Generation, isCurrent, join, queueOf, revisionOf } from "./lock-queue.js";
import type { LongCall } from "./long-call.js";
import type { Route } from "./method.js";

type Leader = Generation & { readonly lease: bigint };

export function electionRoutes(service: Service): Route[] {
  return [
    compositeRoute(
      service,
      Election.method.campaign,
      async ({ name, lease, value }, store, { signal, send }) => {
        const place = await join(store, name, lease, value);
        const { key, createRevision: rev, header, earlierValue } = place;
        if (earlierValue && Buffer.compare(earlierValue, value) !== 0) await proclaim(store, place, value);
        await awaitTurn(store, place, signal);
        await send({ header, leader: { name, key, rev, lease: place.lease } });
      },
    ),

    compositeRoute(service, Election.method.proclaim, async ({ leader, value }, store, { send }) => {
      await send({ header: await proclaim(store, given(leader), value) });
    }),

    compositeRoute(service, Election.method.leader, async ({ name }, store, { send }) => {
      const { header, kvs } = await readLeader(store, name);
      if (!kvs[0]) throw new GrpcError(Status.UNKNOWN, "election: no leader");
      await send({ header, kv: kvs[0] });
    }),

    compositeRoute(service, Election.method.observe, ({ name }, store, call) => observe(store, name, call)),

    compositeRoute(service, Election.method.resign, async (request, store, { send }) => {
      const leader = given(request.leader);
      const { header } = await store.call(KV.method.txn, {
        compare: [isCurrent(leader)],
        success: [{ request: { case: "requestDeleteRange", value: { key: leader.key } } }],
      });
      await send({ header });
    }),
  ];
}

function given(leader: LeaderKey | undefined): Leader {
  if (!leader) throw new GrpcError(Status.UNKNOWN, '"leader" field must be provided');
  return { key: leader.key, createRevision: leader.rev, lease: leader.lease };
}

async function proclaim(
  store: LocalClient,
  leader: Leader,
  value: Uint8Array,
): Promise<ResponseHeader | undefined> {
  const { key, lease } = leader;
  // A caller that leaves the lease out must not make its key immortal.
  const put = { key, value, lease, ignoreLease: lease === 0n };
  const { header, succeeded } = await store.call(KV.method.txn, {
    compare: [isCurrent(leader)],
    success: [{ request: { case: "requestPut", value: put } }],
  });
  if (!succeeded) throw new GrpcError(Status.UNKNOWN, "election: not leader");
  return header;
}

function readLeader(store: LocalClient, name: Uint8Array): Promise<RangeResponse> {
  const oldest = { sortTarget: SortTarget.CREATE, sortOrder: SortOrder.ASCEND, limit: 1n };
  return store.call(KV.method.range, { ...queueOf(name), ...oldest });
}

/** Tells each value of the leader, in order. When that leader goes, it goes on with whoever leads by then. */
async function observe(
  store: LocalClient,
  name: Uint8Array,
  { signal, send }: LongCall<typeof LeaderResponseSchema>,
): Promise<void> {
  let told = { createRevision: 0n, modRevision: 0n };
  for (;;) {
    const read = await readLeader(store, name);
    let { header } = read;
    let [kv] = read.kvs;
    for (;;) {
      if (kv && (kv.createRevision !== told.createRevision || kv.modRevision !== told.modRevision)) {
        told = kv;
        await send({ header, kv });
      }
      const startRevision = revisionOf({ header }) + 1n;
      const change = await store.nextChange(
        [{ ...(kv ? { key: kv.key } : queueOf(name)), startRevision }],
        signal,
      );
      const [event] = change.events;
      if (event?.type !== EventType.PUT || !event.kv) break;
      kv = event.kv;
      header = change.header && { ...change.header, revision: kv.modRevision };
    }
  }
}

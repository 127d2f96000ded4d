// The queue of a lock or election, laid out as protocol/lock-keys.ts says.

import type { MessageInitShape } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { GrpcError, Status } from "../../net/grpc.js";
import {
  type CompareSchema,
  Compare_CompareTarget as CompareTarget,
  WatchCreateRequest_FilterType as Filter,
  KV,
  Lease,
  type ResponseHeader,
  RangeRequest_SortOrder as SortOrder,
  RangeRequest_SortTarget as SortTarget,
  type TxnResponse,
} from "../../protocol/generated/etcd_pb.js";
import type { KeyValue } from "../../protocol/generated/mvcc_pb.js";
import { contenderKeyBytes } from "../../protocol/lock-keys.js";
import type { LocalClient } from "./local-client.js";

/** The lease of a caller that names none, as in etcd. Nobody renews it. */
const DEFAULT_TTL_SECONDS = 60n;
/** A key that cannot be withdrawn in this many tries stays until its lease ends. */
const WITHDRAWALS_MAX = 16;

/** One life of a key. */
export type Generation = Pick<KeyValue, "key" | "createRevision">;

export interface Place extends Generation {
  readonly name: Uint8Array;
  readonly lease: bigint;
  /** Of the write that took the place. */
  readonly header: ResponseHeader | undefined;
  /** What the key held, if an earlier call had made it. */
  readonly earlierValue: Uint8Array | undefined;
}

/** "0" is the byte after "/". */
export function queueOf(name: Uint8Array): { key: Uint8Array; rangeEnd: Uint8Array } {
  return { key: Buffer.concat([name, Buffer.from("/")]), rangeEnd: Buffer.concat([name, Buffer.from("0")]) };
}

export function isCurrent({
  key,
  createRevision: value,
}: Generation): MessageInitShape<typeof CompareSchema> {
  return { key, target: CompareTarget.CREATE, targetUnion: { case: "createRevision", value } };
}

export function revisionOf({ header }: { header?: ResponseHeader | undefined }): bigint {
  return header?.revision ?? 0n;
}

/** Joins the queue, or finds the place that this lease has in it already. */
export async function join(
  store: LocalClient,
  name: Uint8Array,
  given: bigint,
  value: Uint8Array,
): Promise<Place> {
  const lease = given || (await store.call(Lease.method.leaseGrant, { TTL: DEFAULT_TTL_SECONDS })).ID;
  const key = contenderKeyBytes(name, lease);
  const response = await store.call(KV.method.txn, {
    compare: [isCurrent({ key, createRevision: 0n })],
    success: [{ request: { case: "requestPut", value: { key, value, lease } } }],
    failure: [{ request: { case: "requestRange", value: { key } } }],
  });
  const earlier = foundBy(response);
  const createRevision = earlier?.createRevision ?? revisionOf(response);
  return { name, key, lease, createRevision, header: response.header, earlierValue: earlier?.value };
}

/** Resolves to the header of the read that saw this place first in the queue. On a failure it leaves. */
export async function awaitTurn(
  store: LocalClient,
  place: Place,
  signal: AbortSignal,
): Promise<ResponseHeader | undefined> {
  try {
    for (;;) {
      const look = await lookAhead(store, place);
      if (!look.succeeded) {
        mark("api: a waiter for a lock lost its place");
        throw new GrpcError(Status.UNKNOWN, "mutex: session is expired");
      }
      const ahead = foundBy(look);
      if (!ahead) return look.header;
      // The one ahead may have given up rather than held, so its end proves nothing: look again.
      const deletes = { startRevision: revisionOf(look) + 1n, filters: [Filter.NOPUT] };
      await store.nextChange(
        [ahead, place].map(({ key }) => ({ key, ...deletes })),
        signal,
      );
    }
  } catch (error) {
    void withdraw(store.patient, place);
    throw error;
  }
}

/** Reads who is next ahead in the same step as it proves that our own key stands. */
function lookAhead(store: LocalClient, place: Place): Promise<TxnResponse> {
  const value = {
    ...queueOf(place.name),
    ...{ sortTarget: SortTarget.CREATE, sortOrder: SortOrder.DESCEND, limit: 1n, keysOnly: true },
    maxCreateRevision: place.createRevision - 1n,
  };
  return store.call(KV.method.txn, {
    compare: [isCurrent(place)],
    success: [{ request: { case: "requestRange", value } }],
  });
}

/**
 * Deletes the key only while another stands ahead of it. Once it is first, the client may have repeated
 * its call on another member, and been told that it holds the lock.
 */
async function withdraw(store: LocalClient, place: Place): Promise<void> {
  for (let tries = 0; tries < WITHDRAWALS_MAX; tries++) {
    try {
      const ahead = foundBy(await lookAhead(store, place));
      if (!ahead) return;
      const { succeeded } = await store.call(KV.method.txn, {
        compare: [isCurrent(place), isCurrent(ahead)],
        success: [{ request: { case: "requestDeleteRange", value: { key: place.key } } }],
      });
      if (succeeded) return;
    } catch (error) {
      if (!(error instanceof GrpcError)) throw error;
      if (error.status !== Status.UNAVAILABLE) return;
    }
  }
}

export function foundBy({ responses: [first] }: TxnResponse): KeyValue | undefined {
  return first?.response.case === "responseRange" ? first.response.value.kvs[0] : undefined;
}

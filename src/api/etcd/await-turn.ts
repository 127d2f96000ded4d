// Waits in a queue on behalf of the library, so that a release reaches the next holder in one message.

import { mark } from "../../base/coverage.js";
import {
  Compare_CompareTarget as CompareTarget,
  KV,
  RangeRequest_SortOrder as SortOrder,
  RangeRequest_SortTarget as SortTarget,
} from "../../protocol/generated/etcd_pb.js";
import { type AwaitTurnRequest, Library } from "../../protocol/generated/library_pb.js";
import { contenderKeyBytes } from "../../protocol/lock-keys.js";
import type { Service } from "../service.js";
import { compositeRoute, type LocalClient } from "./local-client.js";
import { foundBy, queueOf, revisionOf } from "./lock-queue.js";
import type { Route } from "./method.js";

export function awaitTurnRoute(service: Service): Route {
  return compositeRoute(service, Library.method.awaitTurn, async (request, store, { signal, send }) =>
    send({ first: await comesFirst(store, request, signal) }),
  );
}

/**
 * It asks no quorum. No key can appear ahead of one that stands, so whoever is first at any committed revision
 * stays first until its own key goes. That may have happened by the time any answer arrives, however it was
 * read, and the contender's own deadline and watch are what guard against it.
 */
async function comesFirst(
  store: LocalClient,
  request: AwaitTurnRequest,
  signal: AbortSignal,
): Promise<boolean> {
  const { name, key, token } = request;
  // A bound of 0 would be no bound.
  if (token <= 1n) return false;
  const queue = queueOf(name);
  const value = {
    ...{ key: queue.key, rangeEnd: queue.rangeEnd, limit: 1n, keysOnly: true, serializable: true },
    ...{ sortTarget: SortTarget.CREATE, sortOrder: SortOrder.DESCEND, maxCreateRevision: token - 1n },
  };
  for (;;) {
    const look = await store.call(KV.method.txn, {
      compare: [{ key, target: CompareTarget.MOD, targetUnion: { case: "modRevision", value: token } }],
      success: [{ request: { case: "requestRange", value } }],
    });
    // The key is gone, or this member has yet to apply it.
    if (!look.succeeded) return false;
    const ahead = foundBy(look);
    if (!ahead) return true;
    // It may be a key of a nested name, and the library knows how to look past those.
    if (ahead.lease === 0n || !contenderKeyBytes(name, ahead.lease).equals(ahead.key)) return false;
    mark("api: waited for a contender's turn");
    const startRevision = revisionOf(look) + 1n;
    await store.nextChange(
      [ahead.key, key].map((each) => ({ key: each, startRevision })),
      signal,
    );
  }
}

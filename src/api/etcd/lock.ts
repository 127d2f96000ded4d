import { KV } from "../../protocol/generated/etcd_pb.js";
import { Lock } from "../../protocol/generated/lock_pb.js";
import type { Service } from "../service.js";
import { compositeRoute } from "./local-client.js";
import { awaitTurn, join } from "./lock-queue.js";
import type { Route } from "./method.js";

export function lockRoutes(service: Service): Route[] {
  return [
    compositeRoute(service, Lock.method.lock, async ({ name, lease }, store, { signal, send }) => {
      const place = await join(store, name, lease, new Uint8Array());
      await send({ header: await awaitTurn(store, place, signal), key: place.key });
    }),

    compositeRoute(service, Lock.method.unlock, async ({ key }, store, { send }) => {
      const { header } = await store.call(KV.method.deleteRange, { key });
      await send({ header });
    }),
  ];
}

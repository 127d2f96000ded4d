import { watchedRange } from "../../member/watches/stream.js";
import { cancelReasonOf } from "../../protocol/etcd-errors.js";
import { Watch, type WatchRequest, type WatchResponse } from "../../protocol/generated/etcd_pb.js";
import type { KeyRange } from "../../state/key-range.js";
import type { Authenticator } from "../auth/authenticator.js";
import type { Need } from "../auth/authorized-call.js";
import { authenticate } from "../auth/credentials.js";
import { AS_JSON } from "../response-limit.js";
import type { Metadata } from "../service.js";
import { deferRequests } from "./defer-requests.js";
import { toGrpcError } from "./errors.js";
import { sharingEvents } from "./event-encoder.js";
import type { EtcdMember } from "./member.js";
import { encode, type Route, stream, type TypedCaller, type TypedHandler } from "./method.js";
import { WatchBudget } from "./watch-budget.js";

export function watchRoute(member: EtcdMember, authenticator: Authenticator): Route {
  const budget = new WatchBudget(member.settings);
  const rpc = Watch.method.watch;
  const start = (caller: TypedCaller<WatchResponse>, metadata: Metadata): TypedHandler<WatchRequest> => {
    const authorized = authenticate(authenticator, metadata);
    const watches = member.watches.open({
      send: caller.send,
      limits: budget.limitsFor(AS_JSON in metadata),
      forbids(range) {
        const refusal = authorized.refusal(toRead(range));
        return refusal && cancelReasonOf(toGrpcError(refusal));
      },
    });
    const handler: TypedHandler<WatchRequest> = {
      // A client that is behind must still be able to cancel, and the watches bound what they owe it.
      receive(request) {
        watches.request(request);
        return true;
      },
      // The watches go on, as in etcd.
      requestsEnded() {},
      resume: () => watches.resume(),
      close: () => watches.close(),
    };
    return deferRequests(caller, handler, ({ requestUnion: { case: kind, value } }) =>
      kind === "createRequest" ? authorized.catchUpFor(toRead(watchedRange(value))) : undefined,
    );
  };
  const toBytes = sharingEvents((response) => encode(member, rpc.output, response));
  return stream(member, rpc, start, toBytes);
}

function toRead(range: KeyRange): Need {
  return (access) => access.require("read", range);
}

import type { Member } from "../../member/member.js";
import { Watch } from "../../wire/generated/etcd_pb.js";
import { type Route, stream } from "./method.js";

export function watchRoute(member: Member): Route {
  return stream(member, Watch.method.watch, (caller) => {
    const watches = member.watches.open(caller);
    return {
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
  });
}

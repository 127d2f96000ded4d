import { mark } from "../../base/coverage.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import { RangeRequestSchema } from "../../protocol/generated/etcd_pb.js";
import { INSPECT_HEADER } from "../../protocol/inspect.js";
import type { Method, Service } from "../service.js";
import type { EtcdMember } from "./member.js";
import { decode } from "./method.js";

/** What an operator needs to see what is wrong. */
const DIAGNOSTIC = new Set([
  ...["Status", "Alarm", "Hash", "HashKV"].map((name) => `/etcdserverpb.Maintenance/${name}`),
  "/etcdserverpb.Cluster/MemberList",
  "/etcdserverpb.Auth/Authenticate",
  ...["Check", "Watch"].map((name) => `/grpc.health.v1.Health/${name}`),
]);

const RANGE = "/etcdserverpb.KV/Range";

/** While the member is withdrawn, refuses every other call and ends every stream. */
export function unlessWithdrawn(member: EtcdMember, service: Service): Service {
  return new Map(
    [...service].map(([path, method]) => [
      path,
      DIAGNOSTIC.has(path) ? method : refuseWhileWithdrawn(member, path, method),
    ]),
  );
}

function refuseWhileWithdrawn(member: EtcdMember, path: string, method: Method): Method {
  const check = (error: "withdrawn" | "timeout", inspects = false): void => {
    if (member.withdrawn && !(inspects && member.inDoubt)) throw etcdError(error);
  };
  if (method.kind === "unary") {
    return {
      ...method,
      async call(request, metadata) {
        const inspects =
          path === RANGE && INSPECT_HEADER in metadata && decode(RangeRequestSchema, request).serializable;
        check("withdrawn", inspects);
        try {
          const reply = await method.call(request, metadata);
          return () => {
            check("timeout", inspects);
            return reply();
          };
        } finally {
          // By now it may be a write that took effect, and even a refusal may come from the wrong state.
          check("timeout", inspects);
        }
      },
    };
  }
  return {
    ...method,
    open(caller, ...parameters) {
      check("withdrawn");
      const handler = method.open(caller, ...parameters);
      const stopListening = member.onWithdrawn(() => {
        mark("api: ended a stream for a repair");
        caller.end(etcdError("withdrawn"));
      });
      return {
        receive: (bytes) => handler.receive(bytes),
        requestsEnded: () => handler.requestsEnded(),
        resume: () => handler.resume(),
        close() {
          stopListening();
          handler.close();
        },
      };
    },
  };
}

import { mark } from "../../base/coverage.js";
import type { Member } from "../../member/member.js";
import { etcdError } from "../../wire/etcd-errors.js";
import type { Method, Service } from "../service.js";

/** What an operator needs to see what is wrong. */
const DIAGNOSTIC = new Set([
  ...["Status", "Alarm", "Hash", "HashKV"].map((name) => `/etcdserverpb.Maintenance/${name}`),
  "/etcdserverpb.Cluster/MemberList",
  "/etcdserverpb.Auth/Authenticate",
  ...["Check", "Watch"].map((name) => `/grpc.health.v1.Health/${name}`),
]);

/** While the member waits for its repair, refuses every other call and ends every stream. */
export function unlessWithdrawn(member: Member, service: Service): Service {
  return new Map(
    [...service].map(([path, method]) => [path, DIAGNOSTIC.has(path) ? method : gate(member, method)]),
  );
}

function gate(member: Member, method: Method): Method {
  const check = (error: "withdrawn" | "timeout"): void => {
    if (member.withdrawn) throw etcdError(error);
  };
  if (method.kind === "unary") {
    return {
      ...method,
      async call(request, metadata) {
        check("withdrawn");
        try {
          const reply = await method.call(request, metadata);
          return () => {
            check("timeout");
            return reply();
          };
        } finally {
          // By now it may be a write that took effect, and even a refusal may come from the wrong state.
          check("timeout");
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

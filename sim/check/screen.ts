import { create, toBinary } from "@bufbuild/protobuf";
import type { Caller, LongReply } from "../../src/api/service.js";
import { GrpcError } from "../../src/net/grpc.js";
import { etcdError } from "../../src/protocol/etcd-errors.js";
import { RangeRequestSchema } from "../../src/protocol/generated/etcd_pb.js";
import { INSPECT_HEADER } from "../../src/protocol/inspect.js";
import type { Run } from "../machine.js";
import { wrap } from "../observer.js";

interface Judge {
  wrong(): boolean;
  /** What keeps the member from serving, as in "from its quarantine", if anything. */
  barred(): string | undefined;
  /** Told of an answer that it gave all the same. */
  served(path: string): void;
}

/**
 * Until it is caught, a member with a wrong state can answer wrongly. Its answers in that window are lost on
 * the way, so that the checkers of the clients' histories need make no exception at all.
 */
export function screen({ service }: Run, judge: Judge): void {
  for (const [path, method] of service) {
    if (!/\.(KV|Watch|Lease)\//.test(path)) continue;
    const inWindow = (): boolean => !judge.barred() && judge.wrong();
    const hide = (error: unknown): never => {
      throw inWindow() ? etcdError("timeout") : error;
    };
    const passes = (): boolean => {
      if (judge.barred()) judge.served(path);
      return !inWindow();
    };
    const judged = (response: Uint8Array): Uint8Array => {
      if (!passes()) throw etcdError("timeout");
      return response;
    };
    if (method.kind === "unary") {
      wrap(method, "call", async (proceed, _, metadata) => {
        // An operator's look at a state in doubt, which the simulated clients never ask for.
        if (INSPECT_HEADER in metadata) return proceed();
        const reply = await proceed().catch(hide);
        return () => {
          if (inWindow()) throw etcdError("timeout");
          const response = reply();
          if (typeof response !== "function") return judged(response);
          const long: LongReply = (...terms) => response(...terms).then(judged, hide);
          return long;
        };
      });
      continue;
    }
    const { open } = method;
    method.open = (caller, metadata) => {
      if (inWindow()) throw etcdError("timeout");
      let ended = false;
      const end: Caller["end"] = (error) => {
        ended = true;
        caller.end(error);
      };
      const send = (response: Uint8Array): boolean => {
        if (!ended && !passes()) end(etcdError("timeout"));
        return !ended && caller.send(response);
      };
      return open({ send, end, resume: () => caller.resume() }, metadata);
    };
  }
}

/** Asks for a stale read, which the client library never does and which needs nothing but the state. */
export function probe({ service, clock }: Run): void {
  const method = service.get("/etcdserverpb.KV/Range");
  const request = create(RangeRequestSchema, { key: Uint8Array.of(0), serializable: true });
  clock.soon(async () => {
    try {
      if (method?.kind === "unary") (await method.call(toBinary(RangeRequestSchema, request), {}))();
    } catch (error) {
      if (!(error instanceof GrpcError)) throw error;
    }
  });
}

import type { Clock } from "../../base/clock.js";
import { GrpcError, Status } from "../../net/grpc.js";
import type { Method, Service, StreamMethod, UnaryMethod } from "../service.js";
import type { Api, Kind, Meter, Result, Traffic } from "./traffic.js";

/** By the method's name. */
const KINDS: Readonly<Record<string, Kind>> = {
  Range: "read",
  Leader: "read",
  LeaseTimeToLive: "read",
  LeaseLeases: "read",
  Put: "write",
  DeleteRange: "write",
  Compact: "write",
  Proclaim: "write",
  Resign: "write",
  Unlock: "write",
  Txn: "txn",
  LeaseGrant: "lease",
  LeaseRevoke: "lease",
  LeaseKeepAlive: "renew",
};

/** The same service, with its calls counted as those of one API. */
export function meteredService(service: Service, traffic: Traffic, api: Api, clock: Clock): Service {
  const metered = (path: string, method: Method): Method => {
    const kind = KINDS[path.slice(path.lastIndexOf("/") + 1)];
    if (method.kind === "unary") return unary(method, traffic.meter(api, kind ?? "other"), clock);
    if (kind === "renew") return renewals(method, traffic.meter(api, kind), clock);
    return lasting(method, traffic.meter(api, kind ?? "wait"));
  };
  return new Map(Array.from(service, ([path, method]) => [path, metered(path, method)]));
}

function resultOf(error: unknown): Result {
  const status = error instanceof GrpcError ? error.status : undefined;
  return status === Status.RESOURCE_EXHAUSTED || status === Status.UNAVAILABLE ? "refused" : "failed";
}

function unary(method: UnaryMethod, meter: Meter, clock: Clock): UnaryMethod {
  const fail = (error: unknown): never => {
    meter.record(resultOf(error), 0);
    throw error;
  };
  const call: UnaryMethod["call"] = (request, metadata) => {
    const startMs = clock.monotonicMs();
    const done = (response: Uint8Array): Uint8Array => {
      meter.record("ok", clock.monotonicMs() - startMs);
      return response;
    };
    // A read does its work, and may be refused, only when its reply is built.
    return method.call(request, metadata).then(
      (reply) => () => {
        try {
          const response = reply();
          return typeof response === "function"
            ? (...terms) => response(...terms).then(done, fail)
            : done(response);
        } catch (error) {
          return fail(error);
        }
      },
      fail,
    );
  };
  return { ...method, call };
}

/** Counts each message of a stream that answers them in order. */
function renewals(method: StreamMethod, meter: Meter, clock: Clock): StreamMethod {
  const open: StreamMethod["open"] = (caller, metadata) => {
    const startsMs: number[] = [];
    const handler = method.open(
      {
        send(response) {
          meter.record("ok", clock.monotonicMs() - (startsMs.shift() ?? 0));
          return caller.send(response);
        },
        resume: () => caller.resume(),
        end(error) {
          for (const _ of startsMs.splice(0)) meter.record(resultOf(error), 0);
          caller.end(error);
        },
      },
      metadata,
    );
    return {
      receive(request) {
        startsMs.push(clock.monotonicMs());
        return handler.receive(request);
      },
      requestsEnded: () => handler.requestsEnded(),
      resume: () => handler.resume(),
      close: () => handler.close(),
    };
  };
  return { ...method, open };
}

/** Counts a stream as it opens, and stays out of its way. */
function lasting(method: StreamMethod, meter: Meter): StreamMethod {
  const open: StreamMethod["open"] = (caller, metadata) => {
    try {
      const handler = method.open(caller, metadata);
      meter.record("ok", 0);
      return handler;
    } catch (error) {
      meter.record(resultOf(error), 0);
      throw error;
    }
  };
  return { ...method, open };
}

// gRPC's health checks. Like etcd, a member knows only the empty service name.
import { sleep } from "../../base/clock.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { Health, HealthCheckResponse_ServingStatus as Serving } from "../../protocol/generated/health_pb.js";
import type { ApiMember } from "../member.js";
import { longCall } from "./long-call.js";
import type { Route } from "./method.js";

const LOOK_INTERVAL_MS = 1000;

export function healthRoutes(member: ApiMember): Route[] {
  const statusOf = (service: string): Serving => {
    if (service !== "") return Serving.SERVICE_UNKNOWN;
    return member.leaderless || member.status().problems.length > 0 ? Serving.NOT_SERVING : Serving.SERVING;
  };
  return [
    longCall(Health.method.check, async ({ service }, { send }) => {
      const status = statusOf(service);
      if (status === Serving.SERVICE_UNKNOWN) throw new GrpcError(Status.NOT_FOUND, "unknown service");
      await send({ status });
    }),

    longCall(Health.method.watch, async ({ service }, { signal, send }) => {
      for (let told = Serving.UNKNOWN; ; await sleep(member.clock, LOOK_INTERVAL_MS, signal)) {
        const status = statusOf(service);
        if (status !== told) await send({ status });
        told = status;
      }
    }),
  ];
}

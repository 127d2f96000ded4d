import type { Clock } from "../../base/clock.js";
import { countRefusal } from "../../base/refusals.js";
import type { ConsulRequest } from "../consul/call.js";
import type { ConsulApi } from "../consul/index.js";
import type { Reply } from "../consul/reply.js";
import type { Kind, Result, Traffic } from "./traffic.js";

type Answering = Pick<ConsulApi, "answer" | "stop">;

const BLOCKING = /[?&]index=0*[1-9]/;

/** The same API, with its requests counted. */
export function meteredConsul(api: Answering, traffic: Traffic, clock: Clock): Answering {
  return {
    answer(request) {
      const startMs = clock.monotonicMs();
      return api.answer(request).then((reply) => {
        if (reply.status === 413)
          countRefusal(request.url.startsWith("/v1/txn") ? "txn_size" : "request_size");
        traffic.meter("consul", kindOf(request)).record(resultOf(reply), clock.monotonicMs() - startMs);
        return reply;
      });
    },
    stop: () => api.stop(),
  };
}

function kindOf({ method, url }: ConsulRequest): Kind {
  const keys = url.startsWith("/v1/kv/");
  if (!keys && !url.startsWith("/v1/session/")) return url.startsWith("/v1/txn") ? "txn" : "other";
  if (method === "GET") return BLOCKING.test(url) ? "wait" : "read";
  if (keys) return "write";
  return url.startsWith("/v1/session/renew/") ? "renew" : "lease";
}

/** A 404 is how this API says that a key does not exist, and a 409 that a transaction's check did not hold. */
function resultOf({ status }: Reply): Result {
  if (status < 400 || status === 404 || status === 409) return "ok";
  return status === 429 || status >= 500 ? "refused" : "failed";
}

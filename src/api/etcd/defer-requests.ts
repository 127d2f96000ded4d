import type { Caller } from "../service.js";
import { toGrpcError } from "./errors.js";
import type { TypedHandler } from "./method.js";

/** Keeps a stream's request, and all behind it, from the handler while `wait` says so. A failure ends the call. */
export function deferRequests<I>(
  caller: Omit<Caller, "send">,
  handler: TypedHandler<I>,
  wait: (request: I) => Promise<unknown> | undefined,
): TypedHandler<I> {
  let [held, ended, closed] = [false, false, false];
  const release = (request: I): void => {
    held = false;
    if (closed) return;
    if (handler.receive(request)) caller.resume();
    if (ended) handler.requestsEnded();
  };
  return {
    receive(request) {
      const waiting = wait(request);
      if (waiting === undefined) return handler.receive(request);
      held = true;
      waiting.then(() => release(request)).catch((error) => closed || caller.end(toGrpcError(error)));
      return false;
    },
    requestsEnded() {
      ended = true;
      if (!held) handler.requestsEnded();
    },
    resume: () => handler.resume(),
    close() {
      closed = true;
      handler.close();
    },
  };
}

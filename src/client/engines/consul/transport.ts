// HTTP as the engine needs it, so that it can run on a simulated network too.
import type { Signal } from "../../signals.js";

export interface Request {
  readonly method: "GET" | "PUT";
  /** After `/v1/`, with its query. */
  readonly path: string;
  readonly body?: string;
}

export interface Response {
  readonly status: number;
  /** `X-Consul-Index`. */
  readonly index: bigint | undefined;
  readonly body: string;
}

export interface Transport {
  /** One attempt. Rejects only with a `Failure`, which it also does when the signal aborts. */
  send(origin: string, request: Request, signal: Signal, address?: string): Promise<Response>;
  close(): void;
}

/**
 * - `unsent`: there was no connection to send it on.
 * - `declined`: the server said that it could not serve just now, and did nothing.
 * - `unanswered`: it may have taken effect.
 * - `oversized`: as `unanswered`, and asking again would not help.
 */
type FailureKind = "unsent" | "declined" | "unanswered" | "oversized";

/** An attempt that brought no verdict. */
export class Failure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
  ) {
    super(message);
  }
}
